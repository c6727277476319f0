#include "tests/emulator/device/trace_line.hpp"

#include "lib/base/sha256.hpp"
#include "tests/emulator/device/bootloader.hpp"
#include "tests/emulator/device/firmware.hpp"

namespace tpud::emulator {
namespace {

std::string hex(std::uint64_t value, std::size_t bytes) { return fmt::format("0x{:0{}x}", value, 2 * bytes); }

std::string operation(const Setup& setup) {
    if (setup.kind() == Setup::Kind::Vendor) {
        return fmt::format("{}{}", setup.is_in() ? "read" : "write", 8 * setup.length);
    }
    if (setup.kind() == Setup::Kind::Class && setup.request < enum_names<DfuRequest>.size()) {
        return std::string(name_of(static_cast<DfuRequest>(setup.request)));
    }
    if (setup.request == 6 && setup.value == 0x0100) return "get_device_descriptor";
    if (setup.request == 6 && setup.value == 0x0200) return "get_config_descriptor";
    return "standard";
}

Fields control_fields(const Setup& setup, ByteView data) {
    Fields fields{{"bmRequestType", hex(setup.request_type, 1)},
                  {"bRequest", std::uint64_t{setup.request}},
                  {"wValue", hex(setup.value, 2)},
                  {"wIndex", hex(setup.index, 2)},
                  {"wLength", std::uint64_t{setup.length}},
                  {"op", operation(setup)}};
    if (setup.kind() != Setup::Kind::Vendor) return fields;
    const std::uint32_t address = register_address(setup);
    fields += {{"reg", fmt::format("{:#x}", address)}, {"name", std::string(Registers::name_at(address))}};
    if (data.size() == setup.length) fields.emplace_back("value", hex(from_little_endian(data), data.size()));
    return fields;
}

}  // namespace

std::string_view trace_type(const Transfer& transfer, Outcome outcome) {
    if (outcome == Outcome::Cancelled) return "cancel";
    if (outcome != Outcome::Done) return "failure";
    if (transfer.endpoint == endpoint::control) return "control";
    return transfer.endpoint == endpoint::notices ? "interrupt" : "bulk";
}

Fields trace_line(const Transfer& transfer, Outcome outcome) {
    Fields fields{{"dir", transfer.is_in() ? "in" : "out"}, {"ep", hex(transfer.endpoint, 1)}};
    if (outcome == Outcome::Cancelled) return fields += {{"count", std::uint64_t{1}}};
    if (outcome != Outcome::Done) fields.emplace_back("status", std::string(name_of(outcome)));
    if (transfer.endpoint == endpoint::control) {
        fields += control_fields(transfer.setup, transfer.data);
    } else if (transfer.is_in()) {
        fields.emplace_back("requested", transfer.room);
    }
    fields.emplace_back("len", transfer.data.size());
    if (transfer.data.size() <= 64) return fields += {{"data", to_hex(transfer.data)}};
    return fields += {{"sha256", to_hex(sha256(transfer.data))}};
}

}  // namespace tpud::emulator
