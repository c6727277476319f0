#include "drivers/coral/executor.hpp"

#include <algorithm>
#include <utility>

#include "drivers/coral/chip.hpp"
#include "drivers/coral/little_endian.hpp"
#include "hal/fault.hpp"

namespace tpud::coral {
namespace {

namespace step = model::step;
using hal::Cause;
using model::Range;

constexpr std::size_t event_tag_byte = 12;
constexpr std::uint8_t event_tag_mask = 0x0f;
constexpr int tag_of_interrupt_0 = 4;

Error stray_event() { return hal::fault(Cause::Transfer, "the device sent an event that was not due"); }

/// Transfers borrow the model's and the caller's memory, so none may outlive a call that fails.
void cancelling_on_failure(Usb& usb, auto work) {
    try {
        work();
    } catch (...) {
        usb.cancel_all();
        throw;
    }
}

}  // namespace

Executor::Executor(Usb& usb, const hal::Deadline& deadline)
    : usb_(usb), event_(usb, Endpoint::Events), notice_(usb, Endpoint::Notices), inbox_(usb), outbox_(usb) {
    event_.start_read(event_buffer_, deadline);
    notice_.start_read(notice_buffer_, deadline);
    inbox_.advance(deadline);
}

void Executor::check_idle(const hal::Deadline& deadline) {
    cancelling_on_failure(usb_, [&] {
        usb_.collect();
        advance(deadline);
        refuse_surplus();
    });
}

void Executor::upload(const model::Model& model, const hal::Deadline& deadline) {
    const Run run{.model = model, .script = *model.caching(), .inputs = {}, .deadline = deadline};
    lay_out(run, {});
    play(run);
}

void Executor::execute(const model::Model& model, std::span<const ByteView> inputs,
                       std::span<const MutableByteView> outputs, const hal::Deadline& deadline) {
    const Run run{.model = model, .script = model.main(), .inputs = inputs, .deadline = deadline};
    lay_out(run, outputs);
    play(run);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        const model::OutputLayout& layout = model.outputs()[i].layout;
        if (!layout.is_verbatim()) layout.unpack(raw_outputs_[i], outputs[i]);
    }
}

void Executor::lay_out(const Run& run, std::span<const MutableByteView> outputs) {
    const auto room_for = [&](std::size_t output) {
        const model::OutputLayout& layout = run.model.outputs()[output].layout;
        return layout.is_verbatim() ? 0 : layout.raw_bytes();
    };
    std::size_t needed = run.script.scratch_bytes;
    for (std::size_t i = 0; i < outputs.size(); ++i) needed += room_for(i);
    if (workspace_.size() < needed) workspace_ = Bytes(needed);

    MutableByteView free = workspace_;
    const auto carve = [&](std::size_t size) { return std::exchange(free, free.subspan(size)).first(size); };
    scratch_ = carve(run.script.scratch_bytes);
    if (run.script.needs_clean_scratch) std::ranges::fill(scratch_, 0);
    raw_outputs_.clear();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        raw_outputs_.push_back(room_for(i) > 0 ? carve(room_for(i)) : outputs[i]);
    }
}

void Executor::play(const Run& run) {
    check_idle(run.deadline);
    cancelling_on_failure(usb_, [&] {
        for (const model::Step& next : run.script.steps) {
            std::visit([&](const auto& kind) { take(kind, run); }, next);
        }
        // The event can overtake the last output, and even the end of the last send.
        await([&] { return outbox_.empty() && inbox_.missing_bytes() == 0 && events_due_.empty(); }, run.deadline);
        refuse_surplus();
    });
}

void Executor::take(const step::Send& step, const Run& run) {
    send(step.tag, step.bytes.size(), [&](Range piece) { return piece.of(step.bytes); }, run.deadline);
}

void Executor::take(const step::SendInput& step, const Run& run) {
    const model::InputLayout& layout = run.model.inputs()[step.input].layout;
    const auto piece_at = [&](Range piece) {
        piece.offset += step.range.offset;
        const MutableByteView staging = outbox_.stage(layout.needs_staging(piece) ? piece.size : 0);
        return layout.prepare(run.inputs[step.input], piece, staging);
    };
    send(model::Tag::Input, step.range.size, piece_at, run.deadline);
}

void Executor::take(const step::SendScratch& step, const Run& run) {
    take(step::Send{model::Tag::Input, step.range.of(scratch_)}, run);
}

void Executor::take(const step::ReceiveScratch& step, const Run& /*run*/) { inbox_.expect(step.range.of(scratch_)); }

void Executor::take(const step::ReceiveOutput& step, const Run& /*run*/) {
    inbox_.expect(step.range.of(raw_outputs_[step.output]));
}

void Executor::take(const step::Fence& /*step*/, const Run& run) {
    await([&] { return outbox_.empty() && inbox_.missing_bytes() == 0; }, run.deadline);
}

void Executor::take(const step::Completion& step, const Run& /*run*/) {
    events_due_.push_back(static_cast<std::uint8_t>(tag_of_interrupt_0 + step.interrupt));
}

void Executor::send(model::Tag tag, std::size_t size, auto piece_at, const hal::Deadline& deadline) {
    // Sending while an earlier read is unfinished can wedge the firmware.
    const auto may_send = [&] { return inbox_.missing_bytes() == 0 && outbox_.has_room(); };

    await(may_send, deadline);
    const auto header = to_little_endian(size | std::uint64_t{static_cast<std::uint8_t>(tag)} << 32);
    const MutableByteView staged_header = outbox_.stage(header.size());
    std::ranges::copy(header, staged_header.begin());
    outbox_.send(staged_header, deadline);

    for (std::size_t offset = 0; offset < size; offset += Outbox::largest_transfer) {
        await(may_send, deadline);
        outbox_.send(piece_at(Range{offset, std::min(Outbox::largest_transfer, size - offset)}), deadline);
    }
}

void Executor::await(std::predicate auto done, const hal::Deadline& deadline) {
    while (!done()) {
        advance(deadline);
        if (done()) return;
        if (deadline.passed()) deadline.check(describe_wait());
        usb_.await_any(deadline);
    }
}

void Executor::advance(const hal::Deadline& deadline) {
    // These two come first. After a reset by another program they fail, whereas a read of output merely looks empty.
    if (!notice_.in_flight()) {
        const std::uint64_t notice = from_little_endian(notice_.whole_result("listening for faults"));
        Chip(usb_, deadline).handle_notice(static_cast<std::uint32_t>(notice));
        notice_.start_read(notice_buffer_, deadline);
    }
    if (!event_.in_flight()) {
        const int tag = event_.whole_result("reading an event")[event_tag_byte] & event_tag_mask;
        // An event can come while the script is still held up at an earlier step. It then waits for its turn.
        if (!events_due_.empty()) {
            if (events_due_.front() != tag) throw stray_event();
            events_due_.pop_front();
            event_.start_read(event_buffer_, deadline);
        }
    }
    outbox_.advance();
    inbox_.advance(deadline);
}

void Executor::refuse_surplus() const {
    if (!event_.in_flight()) throw stray_event();
    if (inbox_.has_surplus()) throw hal::fault(Cause::Transfer, "the device sent more output than was due");
}

std::string Executor::describe_wait() const {
    if (!outbox_.empty()) return "the device to take its data";
    if (inbox_.missing_bytes() > 0) return fmt::format("{} more bytes of output", inbox_.missing_bytes());
    return "the device to say that it has finished";
}

}  // namespace tpud::coral
