#include "cli/session.hpp"

#include "cli/terminal.hpp"

namespace tpud::cli {
namespace {

constexpr std::string_view usage_reason = "usage";

}  // namespace

client::Client& Session::daemon() { return client_ ? *client_ : client_.emplace(socket); }

bool Session::print_if_json(const client::Reply& reply) const {
    if (json) print_json(reply.text);
    return json;
}

bool Session::print_if_json(const std::function<void(JsonWriter&)>& write_members) const {
    JsonWriter result;
    if (json) print_json(result.object([&] { write_members(result); }).text());
    return json;
}

ExitCode Session::report(const Error& error) const {
    if (json) {
        const auto* remote = dynamic_cast<const client::RemoteError*>(&error);
        JsonWriter object;
        rpc::write_error(object, remote != nullptr ? remote->code() : rpc::code_for(error), error);
        print_json(object.text());
    } else {
        complain(error.message(), error.hint());
    }
    return exit_code_for(error);
}

Error usage_error(std::string message) {
    return {Status::InvalidArgument, std::move(message), std::string(usage_reason),
            "see 'tpuctl --help' or 'tpuctl VERB --help'"};
}

ExitCode exit_code_for(const Error& error) {
    if (error.reason() == usage_reason) return ExitCode::Usage;
    if (error.reason() == client::no_daemon) return ExitCode::NoDaemon;
    if (error.reason() == "no_such_device") return ExitCode::NoSuchDevice;
    if (error.status() == Status::PermissionDenied) return ExitCode::NotPermitted;
    if (error.status() == Status::DeadlineExceeded) return ExitCode::TimedOut;
    return ExitCode::Failed;
}

ExitCode exit_code_of(const JsonView& result) {
    return result["success"] && !result["success"].flag() ? ExitCode::Failed : ExitCode::Done;
}

std::vector<JsonView> list_devices(client::Client& daemon) {
    return daemon.call({"devices.list"}).result["devices"].items();
}

void write_devices(JsonWriter& json, const std::vector<std::string>& devices) {
    if (!devices.empty()) json.field("devices", devices);
}

}  // namespace tpud::cli
