// The input is a state.json.

#include <algorithm>
#include <cstdio>

#include "daemon/inventory/inventory.hpp"
#include "drivers/sim/driver.hpp"
#include "lib/base/file.hpp"
#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {
namespace {

std::string state_path() { return scratch_folder() + "/state.json"; }

bool same_device(const DeviceRecord& one, const DeviceRecord& other) {
    return one.driver == other.driver && one.number == other.number && one.adopted == other.adopted &&
           one.clock == other.clock;
}

void check_round_trip(const std::vector<DeviceRecord>& records) {
    const auto equal = [](const DeviceRecord& one, const DeviceRecord& other) {
        return same_device(one, other) && one.port == other.port && one.location == other.location &&
               one.last_seen == other.last_seen;
    };
    require(std::ranges::equal(decode_records(encode_records(records)), records, equal),
            "what is saved loads the same");
}

/// Starts and stops an inventory as the daemon does, which saves the state anew.
void run_inventory() {
    EventLoop loop;
    const Config config;
    EventLog events;
    StateFile state(loop, scratch_folder());
    Inventory::Drivers drivers;
    drivers.push_back(sim::make_driver(2, 0));
    Inventory inventory(loop, config, events, state, drivers);

    inventory.start();
    for (const DevicePtr& known : inventory.all()) {
        require(inventory.find(known->names.name) == known, "no two devices have one name", known->names.name);
    }
    loop.post([&] { inventory.park([&] { loop.stop(); }); });
    loop.run();
    require(state.warnings().empty(), "a sound file is loaded and saved without complaint");
}

void check_kept_aside(ByteView input) {
    EventLoop loop;
    StateFile state(loop, scratch_folder());
    require(state.load().empty() && state.warnings().size() == 1, "a refused file counts as empty, with a warning");
    const bool newer = state.warnings()[0].starts_with("the newer");
    const std::string aside = state_path() + (newer ? ".newer-1" : ".damaged-1");
    require(same(read_file(aside, input.size()), input), "a refused file is kept as it was");
    std::remove(aside.c_str());
}

}  // namespace

void test_one(ByteView input) {
    write_file_atomically(state_path(), input);
    std::vector<DeviceRecord> records;
    if (!accepts([&] { records = decode_records(text_of(input)); })) {
        check_kept_aside(input);
        return;
    }
    check_round_trip(records);

    run_inventory();
    const std::vector<DeviceRecord> saved = decode_records(text_of(read_file(state_path(), 4 * MiB)));
    for (const DeviceRecord& record : records) {
        require(std::ranges::any_of(saved, [&](const DeviceRecord& each) { return same_device(each, record); }),
                "a device keeps its number and settings across a run of the daemon");
    }
}

}  // namespace tpud::fuzz
