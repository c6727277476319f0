#include "cli/device_table.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {

void add_list(const Verbs& verbs) {
    verbs.add("list", "List the devices", [](Session& session) {
        const client::Reply reply = session.daemon().call({"devices.list"});
        if (!session.print_if_json(reply)) print_devices(reply.result["devices"].items());
        return ExitCode::Done;
    });
}

}  // namespace tpud::cli
