#pragma once

#include "daemon/memory/shared_memory.hpp"

/// Tensors into and out of calls, in every form that the protocol has. Bound to the loop's thread.
namespace tpud {

enum class Encoding { Values, Base64, Shared };

constexpr auto names_of(Encoding) { return names("values", "base64", "shared"); }

/// For the table row of each method that answers with tensors.
inline constexpr Param encoding_param{"encoding", Param::Type::String, Param::Need::Optional,
                                      "The form of the tensors in the result; `values` if left out",
                                      enum_names<Encoding>};

/// Only from the handler.
Encoding encoding_of(const Call& call);

class TensorExchange {
public:
    /// Writes the tensor at an index as the next value.
    using WriteTensor = std::function<void(std::size_t)>;
    using WriteResult = std::function<void(JsonWriter&, const WriteTensor&)>;

    TensorExchange(SharedMemory& shared, MemoryBudget& budget) : shared_(shared), budget_(budget) {}

    /// Only from the handler. Decodes a parameter that is a tensor or a list of them, off the loop if the request is
    /// large, and calls `then` unless the call has ended. They are charged to the user. `then` may throw.
    void read(const CallPtr& call, std::string_view param, std::function<void(std::vector<Tensor>)> then);

    /// The same for tensors that lie deeper in the call's parameters. Errors call them `what`.
    void read(const CallPtr& call, std::vector<const Json*> encoded, std::string what,
              std::function<void(std::vector<Tensor>)> then);

    /// Answers with the members that `write` supplies. It may run off the loop, so it must own what it reads.
    void reply(Call& call, Encoding encoding, std::vector<Tensor> tensors, WriteResult write);

    SharedMemory& shared() const { return shared_; }

private:
    void reply_shared(Call& call, const std::vector<Tensor>& tensors, const WriteResult& write);

    SharedMemory& shared_;
    MemoryBudget& budget_;
};

}  // namespace tpud
