#include "tests/emulator/device/stick.hpp"

#include <algorithm>

#include "lib/base/sha256.hpp"
#include "tests/emulator/device/trace_line.hpp"

namespace tpud::emulator {
namespace {

enum StandardRequest : std::uint8_t {
    GetStatus = 0,
    ClearFeature = 1,
    SetFeature = 3,
    GetDescriptor = 6,
    GetConfiguration = 8,
    SetConfiguration = 9,
    GetInterface = 10,
    SetInterface = 11,
    SetExitLatency = 48,
    SetIsochronousDelay = 49,
};

}  // namespace

Stick::Stick(Lab& lab, std::size_t number, std::string firmware_hash)
    : lab_(lab), number_(number), firmware_hash_(std::move(firmware_hash)) {}

void Stick::plug(Start start, Speed speed) {
    unplug();
    speed_ = speed;
    if (start == Start::Halfway) bootloader_ = Bootloader::halfway();
    if (start == Start::Warm) boot(Registers::Start::Closed);
    if (start == Start::Abandoned || start == Start::Interrupted) boot(Registers::Start::Open);
    if (start == Start::Interrupted) {
        firmware_->core.add_stray_output(1008);
        firmware_->core.add_event();
        firmware_->core.stall();
    }
    port_->attach();
    attached_ = true;
}

void Stick::unplug() {
    leave_bus();
    wedged_ = false;
    bootloader_ = {};
    firmware_.reset();
}

void Stick::boot(Registers::Start start) {
    firmware_.emplace(conditions, Registers(conditions, start, speed_),
                      Core(lab_.programs(), conditions, runs_, lab_.tracing()));
}

void Stick::leave_bus() {
    ++departures_;
    if (!std::exchange(attached_, false)) return;
    end_all(Outcome::Gone);
    port_->detach();
}

void Stick::reenumerate() {
    leave_bus();
    lab_.after(conditions.enumeration_time, [this, departure = departures_] {
        if (departure != departures_) return;
        port_->attach();
        attached_ = true;
    });
}

Stick::AfterReset Stick::reset() {
    ++resets_;
    const AfterReset result = reset_unseen();
    trace("reset", {{"reenumerates", result != AfterReset::Same}});
    return result;
}

Stick::AfterReset Stick::reset_unseen() {
    end_all(Outcome::Gone);
    if (wedged_) {
        unplug();
        return AfterReset::Gone;
    }
    if (firmware_) {
        firmware_->port_reset();
        if (!firmware_->detaching()) return AfterReset::Same;
        firmware_.reset();
        return AfterReset::NewIdentity;
    }
    const Bootloader loaded = std::exchange(bootloader_, {});
    if (!loaded.complete()) return AfterReset::Same;
    if (to_hex(sha256(loaded.image())) != firmware_hash_) {
        report({Status::FailedPrecondition,
                fmt::format("the {} bytes that were downloaded are not the known firmware", loaded.image().size())});
        return AfterReset::Same;
    }
    ++boots_;
    boot(Registers::Start::FreshFirmware);
    return AfterReset::NewIdentity;
}

void Stick::submit(Transfer transfer) {
    Queued queued{.transfer = std::move(transfer)};
    if (!attached_) return end(std::move(queued), Outcome::Gone);
    if (auto due = faults_.extract(++transfers_)) queued.fault = due.mapped();
    const bool unplugs = queued.fault == TransferFault::Unplug;
    queues_[queued.transfer.endpoint].push_back(std::move(queued));
    if (unplugs) return unplug();
    pump();
}

void Stick::cancel(std::uint64_t id, Outcome outcome) {
    for (auto& [address, queue] : queues_) {
        const auto found = std::ranges::find(queue, id, [](const Queued& queued) { return queued.transfer.id; });
        if (found == queue.end()) continue;
        Queued queued = std::move(*found);
        queue.erase(found);
        end(std::move(queued), outcome);
        return pump();
    }
}

void Stick::end_all(Outcome outcome) {
    halted_.clear();
    for (auto& [address, queue] : std::exchange(queues_, {})) {
        for (Queued& queued : queue) end(std::move(queued), outcome);
    }
}

void Stick::pump() {
    for (bool moved = !wedged_; moved;) {
        moved = false;
        // Incoming endpoints go first, so that a read posted in time is served before the next bulk-out is judged.
        for (auto entry = queues_.rbegin(); entry != queues_.rend() && !moved; ++entry) {
            if (const auto busy = firmware_ ? firmware_->core.advance() : std::nullopt) {
                lab_.after(*busy, [this] { pump(); });
            }
            auto& queue = entry->second;
            if (queue.empty()) continue;
            const std::size_t before = queue.front().transfer.data.size();
            const auto outcome = serve_faulty(queue.front());
            moved = outcome || queue.front().transfer.data.size() != before;
            if (!outcome) continue;
            Queued queued = std::move(queue.front());
            queue.pop_front();
            end(std::move(queued), *outcome);
        }
    }
}

std::optional<Outcome> Stick::serve_faulty(Queued& queued) {
    Transfer& transfer = queued.transfer;
    if (halted_.contains(transfer.endpoint)) return Outcome::Stalled;
    if (!queued.fault) return serve(queued);
    switch (*queued.fault) {
    case TransferFault::Stall: return Outcome::Stalled;
    case TransferFault::Error: return Outcome::Error;
    case TransferFault::Short: break;
    default: return std::nullopt;
    }
    if (!transfer.is_in() && transfer.data.empty()) return Outcome::Error;
    if (transfer.endpoint == endpoint::payloads) firmware_->core.stall();
    const auto outcome = transfer.is_in() ? serve(queued) : Outcome::Done;
    if (outcome) transfer.data.resize(transfer.data.size() / 2);
    return outcome;
}

std::optional<Outcome> Stick::serve(Queued& queued) {
    try {
        if (queued.transfer.endpoint == endpoint::control) return serve_control(queued.transfer);
        rule(firmware_.has_value(), "the bootloader has no endpoint {:#04x}", queued.transfer.endpoint);
        return firmware_->exchange(queued.transfer, bulk_packet_size(speed_), queued.about);
    } catch (const Error& broken_rule) {
        report(broken_rule);
        return Outcome::Stalled;
    }
}

Outcome Stick::serve_control(Transfer& transfer) {
    const Setup& setup = transfer.setup;
    std::optional<Bytes> reply;
    if (setup.kind() == Setup::Kind::Standard) {
        reply = serve_standard(setup);
    } else if (firmware_) {
        reply = firmware_->serve(setup, transfer.data);
        if (firmware_->registers.asleep()) halted_.clear();
    } else {
        rule(setup.kind() == Setup::Kind::Class, "a register request came while the stick was in its bootloader");
        reply = bootloader_.serve(setup, transfer.data);
    }
    if (!reply) return Outcome::Stalled;
    if (setup.is_in()) {
        reply->resize(std::min(reply->size(), transfer.room));
        transfer.data = std::move(*reply);
    }
    return Outcome::Done;
}

std::optional<Bytes> Stick::serve_standard(const Setup& setup) {
    switch (setup.request) {
    case GetDescriptor: return descriptors().find(setup.value);
    case GetStatus: return Bytes{0, 0};
    case GetConfiguration: return Bytes{1};
    case GetInterface: return Bytes{0};
    case ClearFeature: clear_halt(static_cast<std::uint8_t>(setup.index)); return Bytes{};
    case SetFeature:
    case SetConfiguration:
    case SetInterface:
    case SetExitLatency:
    case SetIsochronousDelay: return Bytes{};
    default: return std::nullopt;
    }
}

void Stick::end(Queued queued, Outcome outcome) {
    Transfer& transfer = queued.transfer;
    if (outcome == Outcome::Stalled && transfer.endpoint != endpoint::control) halted_.insert(transfer.endpoint);
    if (outcome != Outcome::Done && !transfer.is_in()) {
        transfer.data.clear();
        // The stream now has a hole, so what the host had queued behind this transfer is not held against it.
        if (transfer.endpoint == endpoint::payloads && firmware_) firmware_->core.stall();
    }
    if (lab_.tracing()) {
        Fields line = trace_line(transfer, outcome);
        trace(trace_type(transfer, outcome), line += queued.about);
    }
    port_->finish(std::move(transfer), outcome);
}

void Stick::trace(std::string_view type, const Fields& fields) {
    Fields line{{"type", std::string(type)}, {"stick", number_}};
    lab_.trace(line += fields);
}

void Stick::report(const Error& broken_rule) {
    trace("violation", {{"message", broken_rule.message()}});
    lab_.report_violation(fmt::format("stick {}: {}", number_, broken_rule.message()));
}

void Stick::wedge() { wedged_ = true; }

void Stick::fail_transfer(TransferFault fault, std::uint64_t nth) { faults_[transfers_ + nth] = fault; }

void Stick::fail_idle_transfer() {
    for (const std::uint8_t address : {endpoint::notices, endpoint::events, endpoint::outputs}) {
        if (!queues_[address].empty()) return cancel(queues_[address].front().transfer.id, Outcome::Error);
    }
    fail_transfer(TransferFault::Error, 1);
}

void Stick::clear_faults() {
    faults_.clear();
    conditions.faulty_runs = 0;
}

void Stick::disturb(const std::function<void(Firmware&)>& action) {
    if (!firmware_) fail(Status::FailedPrecondition, "stick {} is not running its firmware", number_);
    action(*firmware_);
    pump();
}

Fields Stick::status() const {
    std::size_t waiting = 0;
    for (const auto& [address, queue] : queues_) waiting += queue.size();
    return {{"attached", attached_},
            {"mode", std::string(name_of(firmware_ ? Mode::Application : Mode::Bootloader))},
            {"id", descriptors().id()},
            {"started", firmware_ && firmware_->registers.started()},
            {"asleep", firmware_ && firmware_->registers.asleep()},
            {"clock", std::string(firmware_ ? firmware_->registers.clock() : "")},
            {"transfers", transfers_},
            {"waiting", waiting},
            {"resets", resets_},
            {"boots", boots_},
            {"inferences", runs_.inferences},
            {"caching_runs", runs_.caching_runs},
            {"faults_armed", faults_.size() + conditions.faulty_runs}};
}

}  // namespace tpud::emulator
