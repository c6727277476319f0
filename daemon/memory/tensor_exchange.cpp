#include "daemon/memory/tensor_exchange.hpp"

#include <nlohmann/json.hpp>

#include "lib/tensor/json_decode.hpp"
#include "lib/tensor/json_encode.hpp"

namespace tpud {
namespace {

constexpr std::size_t most_tensors = 1024;

bool is_by_reference(const Json& tensor) { return tensor.is_object() && tensor.contains("memory"); }

Place decode_place(const Json& tensor) {
    const auto text = [&](const char* key) {
        const auto member = tensor.find(key);
        if (member == tensor.end()) return std::string();
        if (!member->is_string()) fail(Status::InvalidArgument, "'{}' must be a handle", key);
        return member->get<std::string>();
    };
    const auto offset = tensor.find("offset");
    if (offset != tensor.end() && !offset->is_number_unsigned())
        fail(Status::InvalidArgument, "'offset' must be a count of bytes");
    return {text("memory"), offset != tensor.end() ? offset->get<std::size_t>() : 0, text("lease")};
}

/// Calls `decode` for each tensor of one form, and says which one an error is about.
void decode_each(const std::vector<const Json*>& encoded, std::string_view what, bool by_reference,
                 std::vector<Tensor>& tensors, const auto& decode) {
    for (std::size_t i = 0; i < encoded.size(); ++i) {
        try {
            if (is_by_reference(*encoded[i]) == by_reference) tensors[i] = decode(*encoded[i]);
        } catch (const Error& error) {
            throw error.within(encoded.size() > 1 ? fmt::format("{}[{}]", what, i) : std::string(what));
        }
    }
}

}  // namespace

Encoding encoding_of(const Call& call) {
    return call.params().choice<Encoding>(encoding_param.name).value_or(Encoding::Values);
}

void TensorExchange::read(const CallPtr& call, std::string_view param, std::function<void(std::vector<Tensor>)> then) {
    const Json& given = *call->params().find(param);
    std::vector<const Json*> encoded;
    if (given.is_array()) {
        if (given.size() > most_tensors)
            fail(Status::ResourceExhausted, "'{}' holds at most {} tensors", param, most_tensors);
        for (const Json& tensor : given) encoded.push_back(&tensor);
    } else {
        encoded.push_back(&given);
    }
    read(call, std::move(encoded), std::string(param), std::move(then));
}

void TensorExchange::read(const CallPtr& call, std::vector<const Json*> encoded, std::string what,
                          std::function<void(std::vector<Tensor>)> then) {
    const auto tensors = std::make_shared<std::vector<Tensor>>(encoded.size());
    decode_each(encoded, what, true, *tensors, [&](const Json& tensor) {
        return shared_.resolve(call->peer(), decode_spec(tensor, {"memory", "offset", "lease"}), decode_place(tensor));
    });
    std::vector<std::size_t> inline_ones;
    for (std::size_t i = 0; i < encoded.size(); ++i) {
        if (!is_by_reference(*encoded[i])) inline_ones.push_back(i);
    }
    call->digest(
        [tensors, encoded = std::move(encoded), what = std::move(what), request = call->params()] {
            decode_each(encoded, what, false, *tensors, [](const Json& tensor) { return decode_tensor(tensor); });
        },
        [this, tensors, inline_ones, user = call->peer().user, then = std::move(then)] {
            for (const std::size_t i : inline_ones) {
                Tensor& tensor = (*tensors)[i];
                tensor.owner = std::make_shared<std::pair<Charge, Charge>>(
                    tensor.owner, budget_.charge(user, tensor.bytes.size(), "a tensor"));
            }
            then(std::move(*tensors));
        });
}

void TensorExchange::reply(Call& call, Encoding encoding, std::vector<Tensor> tensors, WriteResult write) {
    if (!call.open()) return;
    if (encoding == Encoding::Shared) {
        reply_shared(call, tensors, write);
        return;
    }
    const InlineEncoding form = encoding == Encoding::Values ? InlineEncoding::Values : InlineEncoding::Base64;
    std::size_t bytes = 0;
    for (const Tensor& tensor : tensors) bytes += max_encoded_bytes(tensor.spec, form);
    call.reply_sized(bytes, [form, tensors = std::move(tensors), write = std::move(write)](JsonWriter& json) {
        write(json, [&](std::size_t index) { encode_tensor(json, tensors.at(index), form); });
    });
}

void TensorExchange::reply_shared(Call& call, const std::vector<Tensor>& tensors, const WriteResult& write) {
    const Peer& peer = call.peer();
    std::vector<std::string> leases;
    const bool delivered = call.reply([&](JsonWriter& json) {
        write(json, [&](std::size_t index) {
            const Place place = shared_.lend(peer, tensors.at(index));
            leases.push_back(place.lease);
            json.object([&] {
                encode_spec(json, tensors[index].spec);
                json.field("memory", place.memory).field("offset", place.offset).field("lease", place.lease);
            });
        });
    });
    if (delivered) return;
    for (const std::string& lease : leases) shared_.release(peer.user, lease);
}

}  // namespace tpud
