#include "daemon/iterators/incarnation.hpp"

#include <utility>

#include "daemon/server/connection.hpp"

namespace tpud {
namespace {

/// One being computed and one waiting, so that the producer goes on without a word from the loop.
constexpr std::size_t most_rounds_in_flight = 2;

}  // namespace

/// Each leaves the list as it ends.
void Incarnation::Shard::fail_gets(const Error& why) {
    while (!gets.empty()) CallPtr(gets.front().call)->fail(why);
}

Incarnation::Incarnation(EventLoop& loop, TensorExchange& tensors, std::shared_ptr<Producer> producer,
                         ShardBuffer buffer, Charge charge)
    : loop_(loop),
      tensors_(tensors),
      producer_(std::move(producer)),
      buffer_(std::move(buffer)),
      signature_(buffer_.layout().signature()),
      charge_(std::move(charge)),
      shards_(buffer_.consumed().size()) {}

void Incarnation::get(std::size_t shard, Get request) {
    check_compatible(request.declared, signature_, "the dataset");
    std::list<Get>& gets = shards_[shard].gets;
    const auto place = gets.insert(gets.end(), std::move(request));
    place->call->on_finished(
        [self = shared_from_this(), shard, place](bool delivered) { self->on_finished(shard, place, delivered); });
    place->call->on_timeout_explain([this, shard] { return explain_wait(shard); });
    advance();
}

void Incarnation::end(const Error& why) {
    if (ended_) return;
    const auto self = shared_from_this();
    ended_ = why;
    for (Shard& shard : shards_) shard.fail_gets(why);
    producer_ = nullptr;
    charge_ = nullptr;
    buffer_.clear();
}

/// Making room in memory can drop the iterator, and so end this incarnation, at any point in here.
void Incarnation::advance() {
    advancing_ = true;
    const auto self = shared_from_this();
    for (bool progress = true; progress;) {
        read_ahead();
        progress = false;
        for (std::size_t shard = 0; shard < shards_.size(); ++shard) progress |= serve(shard);
    }
    advancing_ = false;
}

/// Deals with the shard's first get, and says whether it could.
bool Incarnation::serve(std::size_t shard) {
    if (shards_[shard].gets.empty() || shards_[shard].offered > 0) return false;
    const Get& get = shards_[shard].gets.front();
    const CallPtr call = get.call;
    if (buffer_.at_end(shard)) {
        call->fail({Status::OutOfRange, fmt::format("shard {} has reached the end of the dataset", shard)});
        return true;
    }
    try {
        std::optional<ElementRun> run = buffer_.peek(shard, get.most);
        if (!run) return false;
        offer(shard, get, std::move(*run));
    } catch (const std::exception&) {
        call->fail(Error::current());
    }
    return true;
}

void Incarnation::offer(std::size_t shard, const Get& get, ElementRun run) {
    if (get.call->connection()->hung_up()) fail(Status::Cancelled, "the client hung up");
    if (run.error) {
        const std::uint64_t index = buffer_.next_index(shard);
        buffer_.consume(shard, 1);
        throw Error(run.error->status(), fmt::format("element {}: {}", index, run.error->message()), "bad_element",
                    "the next call gets the shard's next element");
    }
    check_compatible(get.declared, run.specs, "the next element");
    shards_[shard].offered = run.count;
    const CallPtr call = get.call;
    tensors_.reply(*call, get.encoding, std::move(run.components),
                   [count = run.count, components = signature_.size()](JsonWriter& json, const auto& write_tensor) {
                       json.field("count", count).key("components").array([&] {
                           for (std::size_t c = 0; c < components; ++c) write_tensor(c);
                       });
                   });
}

void Incarnation::on_finished(std::size_t shard, std::list<Get>::iterator get, bool delivered) {
    const std::size_t offered = get == shards_[shard].gets.begin() ? std::exchange(shards_[shard].offered, 0) : 0;
    shards_[shard].gets.erase(get);
    if (delivered) buffer_.consume(shard, offered);
    // Not at once: if its client has just left, the gets behind this one may be about to be cancelled too.
    if (offered > 0 && !advancing_) {
        loop_.post([weak = weak_from_this()] {
            if (const auto self = weak.lock()) self->advance();
        });
    }
}

void Incarnation::read_ahead() {
    try {
        while (!ended_ && producer_->backlog() < most_rounds_in_flight) {
            const std::optional<Round> round = buffer_.due();
            if (!round) return;
            std::shared_ptr(producer_)->compute(*round, [weak = weak_from_this()](Round done, const Failure& failure) {
                if (const auto self = weak.lock()) self->on_computed(std::move(done), failure);
            });
            buffer_.begin(*round);
        }
    } catch (const std::exception&) {
        // No room. That matters only to the gets that need the round; a later get will try again.
        const Error error = Error::current();
        for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
            if (buffer_.at_end(shard) || buffer_.blocker(shard) || buffer_.next_index(shard) < buffer_.planned())
                continue;
            shards_[shard].fail_gets(error);
        }
    }
}

void Incarnation::on_computed(Round round, const Failure& failure) {
    if (failure) end(failure->within("the dataset failed"));
    if (ended_) return;
    buffer_.add(std::move(round));
    advance();
}

std::string Incarnation::explain_wait(std::size_t shard) const {
    if (const std::optional<std::size_t> full = buffer_.blocker(shard)) {
        return fmt::format("the buffer of shard {} is full: read that shard, or raise max_buffer_size", *full);
    }
    return fmt::format("element {} is still being computed", buffer_.next_index(shard));
}

}  // namespace tpud
