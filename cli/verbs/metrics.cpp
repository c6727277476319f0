#include <utility>

#include "cli/verbs.hpp"
#include "cli/watch/exposition.hpp"
#include "cli/watch/http_server.hpp"

namespace tpud::cli {
namespace {

constexpr std::string_view method = "metrics.read";

struct MetricsArguments {
    std::optional<std::string> listen;
};

ExitCode print_once(Session& session) {
    if (session.json) {
        session.print_if_json(session.daemon().call({method}));
        return ExitCode::Done;
    }
    try {
        print_verbatim(exposition(take_snapshot(session.daemon(), client::Request{method})));
        return ExitCode::Done;
    } catch (const Error&) {
        print_verbatim(exposition(std::nullopt));
        throw;
    }
}

ListenAddress address_from(const std::string& text) {
    try {
        return ListenAddress::parse(text);
    } catch (const Error& error) {
        throw usage_error("--listen takes [HOST:]PORT: " + error.message());
    }
}

ExitCode serve(const Session& session, const ListenAddress& address) {
    Watcher watcher(session.socket, {method});
    std::string last_complaint;
    const auto scrape = [&] {
        try {
            const Snapshot seen = watcher.look();
            last_complaint.clear();
            return exposition(seen);
        } catch (const Error& error) {
            if (std::exchange(last_complaint, error.message()) != error.message())
                complain(error.message(), error.hint());
            return exposition(std::nullopt);
        }
    };
    HttpServer server(address, {"/metrics", exposition_type, scrape});
    if (!session.print_if_json([&](JsonWriter& json) { json.field("url", server.url()); })) {
        print_line({"Serving " + server.url()});
    }
    flush_output();
    server.run();
    return ExitCode::Done;
}

ExitCode export_metrics(Session& session, const MetricsArguments& arguments) {
    return arguments.listen ? serve(session, address_from(*arguments.listen)) : print_once(session);
}

}  // namespace

void add_metrics(const Verbs& verbs) {
    const auto [command, arguments] =
        verbs.add("metrics", "Print metrics for Prometheus, or serve them", export_metrics);
    command.option("--listen", "[HOST:]PORT", arguments.listen, "Serve /metrics, on 127.0.0.1 unless HOST is given");
}

}  // namespace tpud::cli
