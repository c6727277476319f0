#pragma once

#include <array>

#include "drivers/coral/inbox.hpp"
#include "drivers/coral/outbox.hpp"
#include "lib/model/model.hpp"

namespace tpud::coral {

/// Plays models' scripts on a started chip, and listens to it in between.
///
/// Once a method has thrown, no transfer is in flight and the object is of no further use.
class Executor {
public:
    /// Posts the reads that stay for as long as the chip runs.
    Executor(Usb& usb, const hal::Deadline& deadline);

    /// Throws for whatever went wrong since the last call, and if the chip has sent anything unasked.
    void check_idle(const hal::Deadline& deadline);

    void upload(const model::Model& model, const hal::Deadline& deadline);
    void execute(const model::Model& model, std::span<const ByteView> inputs, std::span<const MutableByteView> outputs,
                 const hal::Deadline& deadline);

private:
    /// What one run works on.
    struct Run {
        const model::Model& model;
        const model::Executable& script;
        std::span<const ByteView> inputs;
        const hal::Deadline& deadline;
    };

    void lay_out(const Run& run, std::span<const MutableByteView> outputs);
    void play(const Run& run);

    void take(const model::step::Send& step, const Run& run);
    void take(const model::step::SendInput& step, const Run& run);
    void take(const model::step::SendScratch& step, const Run& run);
    void take(const model::step::ReceiveScratch& step, const Run& run);
    void take(const model::step::ReceiveOutput& step, const Run& run);
    void take(const model::step::Fence& step, const Run& run);
    void take(const model::step::Completion& step, const Run& run);

    /// Sends a header, and then what `piece_at` gives for each part of the payload.
    void send(model::Tag tag, std::size_t size, auto piece_at, const hal::Deadline& deadline);
    void await(std::predicate auto done, const hal::Deadline& deadline);
    void advance(const hal::Deadline& deadline);
    void refuse_surplus() const;
    std::string describe_wait() const;

    Usb& usb_;

    /// Holds the scratch and the raw outputs, and is kept from run to run.
    Bytes workspace_;
    MutableByteView scratch_;
    std::vector<MutableByteView> raw_outputs_;

    /// The tags of the events that the script has called for so far.
    std::deque<std::uint8_t> events_due_;
    std::array<std::uint8_t, 16> event_buffer_{};
    std::array<std::uint8_t, 4> notice_buffer_{};

    Transfer event_;
    Transfer notice_;
    Inbox inbox_;
    Outbox outbox_;
};

}  // namespace tpud::coral
