#include "daemon/server/dispatch.hpp"

#include <nlohmann/json.hpp>

#include "daemon/server/replies.hpp"
#include "lib/base/text.hpp"
#include "lib/rpc/socket.hpp"

namespace tpud {
namespace {

constexpr std::size_t longest_id = 1024;

struct Envelope {
    std::string id;
    const std::string* method = nullptr;
    const Json* params = nullptr;
    std::size_t descriptors = 0;
    /// Why this is no request.
    std::string flaw;
};

std::string id_as_json(const Json& id) {
    if (id.is_number_unsigned()) return std::to_string(id.get<std::uint64_t>());
    const bool allowed =
        id.is_null() || id.is_number() || (id.is_string() && id.get_ref<const std::string&>().size() <= longest_id);
    return allowed ? id.dump() : "";
}

Envelope open_envelope(const Json& request) {
    Envelope envelope;
    if (!request.is_object()) return {.flaw = "a request must be an object"};

    bool versioned = false;
    for (const auto& [key, value] : request.get_ref<const Json::object_t&>()) {
        const std::string_view name = key;
        if (name == "id") {
            envelope.id = id_as_json(value);
            if (envelope.id.empty()) envelope.flaw = "'id' must be a number, a short string or null";
        } else if (name == "jsonrpc") {
            versioned = value.is_string() && std::string_view(value.get_ref<const std::string&>()) == "2.0";
        } else if (name == "method") {
            envelope.method = value.get_ptr<const std::string*>();
        } else if (name == "params") {
            if (value.is_primitive() && !value.is_null()) envelope.flaw = "'params' must be an object or a list";
            if (value.is_structured()) envelope.params = &value;
        } else if (name == "fds" && value.is_number_unsigned()) {
            envelope.descriptors = value.get<std::size_t>();
        } else if (envelope.flaw.empty()) {
            // Ignoring a misspelt "params" would turn the shutdown of one device into that of all.
            envelope.flaw = fmt::format(
                "unexpected member {}; a request has jsonrpc, id, method, params and a count of fds", quote(name));
        }
    }
    if (envelope.method == nullptr) envelope.flaw = "'method' must be a string";
    if (!versioned) envelope.flaw = R"(a request must have "jsonrpc": "2.0")";
    return envelope;
}

Error not_permitted(const Connection& connection) {
    const bool guest = connection.peer().door == Door::Guest;
    return {Status::PermissionDenied,
            guest ? "nobody is an administrator on the guest socket" : "only an administrator may do this",
            "not_administrator",
            guest ? "run it on the host, outside the container"
                  : fmt::format("use sudo, or run 'sudo usermod -aG {} $USER' and log in again",
                                shell_word(connection.shared().admin_group))};
}

void dispatch_request(const std::shared_ptr<Connection>& connection, const std::shared_ptr<const Json>& message,
                      const Json& request, const std::shared_ptr<Replies>& replies, bool large) {
    Envelope envelope = open_envelope(request);
    std::vector<PassedFd> descriptors = connection->take_descriptors(envelope.descriptors);
    if (!envelope.flaw.empty()) {
        const Error invalid(Status::InvalidArgument, "invalid request: " + envelope.flaw);
        replies->add(error_reply(envelope.id.empty() ? "null" : envelope.id, rpc::Code::InvalidRequest, invalid));
        return;
    }
    const Method* method = connection->shared().methods.find(*envelope.method);
    if (method == nullptr) {
        const Error unknown(Status::Unimplemented, "no method is called " + quote(*envelope.method), "",
                            "'rpc.discover' lists them");
        replies->add(error_reply(envelope.id, rpc::Code::MethodNotFound, unknown));
        return;
    }

    Params params;
    try {
        if (method->privilege == Method::Privilege::Administrator && !connection->peer().administrator) {
            throw not_permitted(*connection);
        }
        if (descriptors.size() < envelope.descriptors) {
            fail(Status::InvalidArgument, "'fds' is {}, but {} came with the request", envelope.descriptors,
                 counted(descriptors.size(), "descriptor"));
        }
        params = Params(*method, message, envelope.params);
    } catch (const Error& error) {
        replies->add(error_reply(envelope.id, rpc::code_for(error), error.within(method->name)));
        return;
    }
    std::make_shared<Call>(
        connection, replies,
        Call::Request{*method, std::move(envelope.id), std::move(params), std::move(descriptors), large})
        ->start();
}

}  // namespace

Connection::Batch dispatch(const std::shared_ptr<Connection>& connection, const std::shared_ptr<const Json>& message,
                           bool large) {
    if (!message->is_array()) {
        dispatch_request(connection, message, *message, std::make_shared<Replies>(connection, 1, false), large);
        return nullptr;
    }
    const std::size_t limit = connection->shared().limits.batch_length;
    if (message->empty() || message->size() > limit) {
        const Error refusal(message->empty() ? Status::InvalidArgument : Status::ResourceExhausted,
                            fmt::format("invalid request: a batch holds 1 to {} calls (max-batch-length)", limit));
        connection->send(error_reply("null", rpc::Code::InvalidRequest, refusal));
        return nullptr;
    }
    const auto replies = std::make_shared<Replies>(connection, message->size(), true);
    return [=, next = message->begin()]() mutable {
        dispatch_request(connection, message, *next, replies, large);
        return ++next != message->end();
    };
}

}  // namespace tpud
