#pragma once

#include <variant>

#include "lib/base/bytes.hpp"

namespace tpud::model {

/// Bytes of a buffer. In a step it is never empty, and always within that buffer.
struct Range {
    std::size_t offset = 0;
    std::size_t size = 0;

    std::size_t end() const { return offset + size; }
    auto of(auto buffer) const { return buffer.subspan(offset, size); }

    bool operator==(const Range&) const = default;
};

/// What the device is told that a payload is. The numbers are the device's.
enum class Tag : std::uint8_t { Instructions = 0, Input = 1, Parameters = 2 };

namespace step {

/// Instructions or parameters, which lie in the model.
struct Send {
    Tag tag;
    ByteView bytes;
};

/// Sent with Tag::Input: what the input's InputLayout::prepare() gives for the range.
struct SendInput {
    std::size_t input;
    Range range;
};

/// Sent with Tag::Input, from the scratch buffer.
struct SendScratch {
    Range range;
};

struct ReceiveScratch {
    Range range;
};

/// Read into the output's raw buffer, which has OutputLayout::raw_bytes().
struct ReceiveOutput {
    std::size_t output;
    Range range;
};

/// Every earlier transfer finishes before a later one starts.
struct Fence {};

/// The device raises core interrupt 0 to 3. Interrupt 0 is the last step of every script, and comes nowhere else.
struct Completion {
    int interrupt;
};

}  // namespace step

using Step = std::variant<step::Send, step::SendInput, step::SendScratch, step::ReceiveScratch, step::ReceiveOutput,
                          step::Fence, step::Completion>;

/// One program for the device, as the transfers that run it, strictly in order.
struct Executable {
    std::vector<Step> steps;
    /// Host memory in which the device parks data during a run.
    std::size_t scratch_bytes = 0;
    /// It may send scratch that it has not received, so a buffer that another run has used must be cleared first.
    bool needs_clean_scratch = false;

    /// Totals over the steps.
    std::size_t parameter_bytes = 0;
    std::size_t bytes_sent = 0;
    std::size_t bytes_received = 0;
};

}  // namespace tpud::model
