#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "lib/base/file.hpp"

namespace tpud::cli {
namespace {

constexpr std::size_t largest_params = 1024 * MiB;

struct CallArguments {
    std::string method;
    std::string params = "{}";
    std::vector<std::string> files;
};

std::string params_text(const std::string& argument) {
    if (argument == "-") return std::string(text_of(read_to_end(STDIN_FILENO, "the standard input", largest_params)));
    if (argument.starts_with('@')) return std::string(text_of(read_file(argument.substr(1), largest_params)));
    return argument;
}

/// The members of the object, as they were typed.
std::string_view members_of(std::string_view params) {
    try {
        JsonView::parse(params);
    } catch (const Error& error) {
        throw usage_error("the parameters are not JSON: " + error.message());
    }
    if (params[params.find_last_not_of(" \t\r\n")] != '}') throw usage_error("the parameters must be a JSON object");
    const std::size_t start = params.find('{') + 1;
    return params.substr(start, params.rfind('}') - start);
}

ExitCode call(Session& session, const CallArguments& arguments) {
    const std::string params = params_text(arguments.params);
    const std::string_view members = members_of(params);
    client::Request request{arguments.method, [&](JsonWriter& json) { json.raw(members); }};

    std::vector<UniqueFd> files;
    for (const std::string& path : arguments.files)
        request.descriptors.push_back(files.emplace_back(open_for_reading(path)).get());

    const client::Reply reply = session.daemon().call(request, client::Client::endless_patience);
    print_json(reply.text);
    return exit_code_of(reply.result);
}

}  // namespace

void add_call(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("call", "Call any method, and print its result as JSON", call);
    command.option("METHOD", "", arguments.method, "'rpc.discover' lists them").required();
    command.option("PARAMS", "", arguments.params, "A JSON object, @FILE, or - for the standard input");
    command.option("--file", "PATH", arguments.files, "Open a file and pass its descriptor; may be repeated");
}

}  // namespace tpud::cli
