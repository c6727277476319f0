#include "tests/fuzz/coral/device.hpp"

#include "drivers/coral/little_endian.hpp"
#include "drivers/coral/registers.hpp"

namespace tpud::fuzz {
namespace {

using namespace coral;
namespace step = model::step;

constexpr std::size_t setup_bytes = 8;
constexpr std::size_t header_bytes = 8;
constexpr std::uint8_t dfu_download = 1;
constexpr std::uint8_t dfu_idle = 2;
constexpr std::uint8_t dfu_download_idle = 5;
constexpr int tag_of_interrupt_0 = 4;
constexpr std::uint64_t lukewarm = 500;

/// How many bytes a step takes from the host, and how many it gives.
std::pair<std::size_t, std::size_t> traffic_of(const model::Step& next) {
    if (const auto* send = std::get_if<step::Send>(&next)) return {header_bytes + send->bytes.size(), 0};
    if (const auto* send = std::get_if<step::SendInput>(&next)) return {header_bytes + send->range.size, 0};
    if (const auto* send = std::get_if<step::SendScratch>(&next)) return {header_bytes + send->range.size, 0};
    if (const auto* receive = std::get_if<step::ReceiveOutput>(&next)) return {0, receive->range.size};
    if (const auto* receive = std::get_if<step::ReceiveScratch>(&next)) return {0, receive->range.size};
    return {0, 0};
}

}  // namespace

std::uint32_t Device::register_in(ByteView transfer) {
    return static_cast<std::uint32_t>(from_little_endian(transfer.subspan(2, 4)));
}

void Device::control(MutableByteView transfer) {
    const MutableByteView data = transfer.subspan(setup_bytes);
    const std::uint32_t address = register_in(transfer);
    const bool reading = (transfer[0] & 0x80) != 0;
    if (bootloader) {
        boot_request(transfer[1], data);
    } else if (reading) {
        const std::uint64_t value = jammed.contains(address) ? jammed[address] : registers_[address];
        copy_bytes(ByteView(to_little_endian(value)).first(data.size()), data);
    } else {
        write_register(address, from_little_endian(data));
    }
}

void Device::boot_request(std::uint8_t request, MutableByteView data) {
    if (request != dfu_download) {
        data[4] = downloading_ ? dfu_download_idle : dfu_idle;
        return;
    }
    if (!downloading_) downloaded_.clear();
    downloaded_.insert(downloaded_.end(), data.begin(), data.end());
    downloading_ = !data.empty();
}

void Device::write_register(std::uint32_t address, std::uint64_t value) {
    if (address == reg::omc0_dc.address) value = reg::adc_reading.with(value, lukewarm);
    if (address == reg::scu_ctrl_3.address) {
        const bool sleep = reg::power_request.of(value) == reg::go_to_sleep;
        value = reg::power_state.with(value, sleep ? reg::asleep : reg::awake);
        registers_.erase(reg::scalar_core_run_control.address);
        outputs = events = notices = {};
    }
    registers_[address] = value;
}

bool Device::reset() {
    const bool starts_firmware = bootloader && !downloading_ && downloaded_ == firmware_image;
    downloading_ = false;
    downloaded_.clear();
    bootloader = bootloader && !starts_firmware;
    return starts_firmware;
}

void Device::expect(std::span<const model::Step> script) {
    script_ = script;
    taken_ = 0;
}

void Device::take(std::size_t bytes) {
    for (taken_ += bytes; !script_.empty(); script_ = script_.subspan(1)) {
        const auto [takes, gives] = traffic_of(script_.front());
        if (takes > taken_) return;
        taken_ -= takes;
        if (gives > 0) produce(gives);
        if (const auto* completion = std::get_if<step::Completion>(&script_.front())) {
            raise_event(static_cast<std::uint8_t>(tag_of_interrupt_0 + completion->interrupt));
        }
    }
}

void Device::raise_event(std::uint8_t tag) { events.emplace_back(16)[12] = tag; }

void Device::produce(std::size_t bytes) {
    Bytes& output = outputs.emplace_back(bytes);
    for (std::size_t at = 0; at < bytes; at += 61) output[at] = static_cast<std::uint8_t>(++stretches_ | 1);
}

}  // namespace tpud::fuzz
