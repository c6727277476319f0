#pragma once

#include <list>

#include "daemon/iterators/producer.hpp"
#include "daemon/iterators/signature.hpp"
#include "daemon/memory/tensor_exchange.hpp"

namespace tpud {

/// A call for a shard's next elements.
struct Get {
    CallPtr call;
    Signature declared;
    Encoding encoding = Encoding::Values;
    /// If set, up to this many come stacked along an extra first dimension.
    std::optional<std::size_t> most;
};

/// One pass of an iterator over a dataset. Bound to the loop's thread.
///
/// An element is consumed only once the reply that carries it has been made. So a get that is refused, times out or
/// loses its client, at whatever point, leaves the element for the next one.
class Incarnation : public std::enable_shared_from_this<Incarnation> {
public:
    /// `producer` has been built. `charge` covers its working memory.
    Incarnation(EventLoop& loop, TensorExchange& tensors, std::shared_ptr<Producer> producer, ShardBuffer buffer,
                Charge charge);

    const ShardBuffer& buffer() const { return buffer_; }
    std::size_t waiting(std::size_t shard) const { return shards_[shard].gets.size(); }
    std::size_t threads() const { return producer_ ? producer_->threads() : 0; }
    /// Why it has ended, if it has.
    const Failure& ended() const { return ended_; }

    /// Answers now or later. A shard's gets are served in order of arrival. Nothing is read before the first.
    void get(std::size_t shard, Get request);
    /// Fails the waiting gets, stops reading and frees what has been read.
    void end(const Error& why);

private:
    struct Shard {
        std::list<Get> gets;
        /// How many elements are in a reply that is being made to the first get.
        std::size_t offered = 0;

        void fail_gets(const Error& why);
    };

    void advance();
    bool serve(std::size_t shard);
    void offer(std::size_t shard, const Get& get, ElementRun run);
    void on_finished(std::size_t shard, std::list<Get>::iterator get, bool delivered);
    void read_ahead();
    void on_computed(Round round, const Failure& failure);
    std::string explain_wait(std::size_t shard) const;

    EventLoop& loop_;
    TensorExchange& tensors_;
    std::shared_ptr<Producer> producer_;
    ShardBuffer buffer_;
    Signature signature_;
    Charge charge_;
    std::vector<Shard> shards_;
    Failure ended_;
    bool advancing_ = false;
};

}  // namespace tpud
