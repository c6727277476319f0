#include "daemon/methods/methods.hpp"
#include "hal/fault.hpp"
#include "lib/base/base64.hpp"

namespace tpud {
namespace {

void import_firmware(const Inventory& inventory, const Inventory::Drivers& drivers, Worker& worker,
                     const CallPtr& call) {
    const auto import = [&drivers, params = call->params()] {
        const Bytes file = from_base64(*params.text("base64"));
        for (const auto& driver : drivers) driver->import_firmware(file);
    };
    // Not offload(): the devices are to start even if the client has left.
    worker.submit(import, [&inventory, call](const Failure& failure) {
        if (failure) return call->fail(*failure);
        std::vector<std::string> restarted;
        for (const DevicePtr& known : inventory.all()) {
            known->device->refresh();
            const Failure& fault = known->status().fault;
            if (inventory.parking() || !known->record.adopted.value_or(known->status().adopted) || !fault ||
                hal::cause_of(*fault) != hal::Cause::FirmwareMissing) {
                continue;
            }
            known->device->initialize([](const hal::Device::Outcome&) {});
            restarted.push_back(known->names.name);
        }
        call->reply([&](JsonWriter& json) { json.field("success", true).field("restarted", restarted); });
    });
}

}  // namespace

void add_firmware_method(MethodTable& table, const Inventory& inventory, const Inventory::Drivers& drivers,
                         Worker& worker) {
    table.add({
        .name = "firmware.import",
        .summary = "Checks and keeps the firmware, and starts the devices that had failed for lack of it.",
        .privilege = Method::Privilege::Administrator,
        .params = {{"base64", Param::Type::String, Param::Need::Required, "The image, or a library that holds it"}},
        .result = "`success`, `restarted`",
        .timeout = 60s,
        .handler = [&](const CallPtr& call) { import_firmware(inventory, drivers, worker, call); },
    });
}

}  // namespace tpud
