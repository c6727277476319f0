#pragma once

#include <deque>
#include <map>

#include "tests/emulator/device/conditions.hpp"
#include "tests/emulator/device/program.hpp"
#include "tests/emulator/device/usb.hpp"
#include "tests/emulator/fields.hpp"

namespace tpud::emulator {

/// Bytes that wait for the host on an incoming endpoint.
struct Burst {
    Bytes bytes;
    /// What the trace says about them.
    Fields about;
    /// Where they lie in their buffer.
    std::size_t offset = 0;
    /// How many of them the host must read before the run goes on. The rest are strays.
    std::size_t owed = 0;
    std::size_t sent = 0;
};

/// The Edge TPU, which executes nothing: it recognises a program by the bytes it is sent, holds the host to that
/// program's script, and answers with a pattern.
class Core {
public:
    struct Counts {
        std::uint64_t inferences = 0;
        std::uint64_t caching_runs = 0;
    };

    /// `describing` asks for the costly parts of the trace.
    Core(const std::deque<Program>& programs, Conditions& conditions, Counts& counts, bool describing);

    /// Whether the next outgoing transfer can be taken now. Throws if the host should not have started one.
    bool accepting() const;
    /// Takes one transfer from the payload endpoint, and returns what the trace says about it.
    Fields take(ByteView bytes);
    /// Goes on as far as it can without the host. Returns when to call again, if it has begun to compute.
    std::optional<Duration> advance();

    /// Takes and gives nothing more until stop().
    void stall() { stalled_ = true; }
    /// Forgets the run and the cached parameters. Events and stray bytes stay for the next reader.
    void stop();

    void add_event(std::uint8_t tag = 4);
    void add_stray_output(std::size_t size);

    std::deque<Burst> outputs;
    std::deque<Burst> events;

private:
    struct Run {
        /// Every known program that agrees with what has come so far. Models can share their instructions.
        std::vector<const Program*> candidates;
        std::size_t step = 0;
        /// Present from a header to the end of its payload.
        std::optional<Bytes> payload;
        std::vector<Bytes> inputs;
        Bytes scratch;
        std::vector<std::pair<std::size_t, std::size_t>> scratch_ranges;
        std::size_t output_bytes = 0;
        /// Set once the host has sent everything.
        std::optional<Instant> ready_at;
        std::optional<RunFault> fault;
        bool awaiting_reader = false;
        bool event_sent = false;
    };

    const Program& program() const { return *run_->candidates.front(); }
    const Step& step() const { return program().steps[run_->step]; }
    bool none_left(Step::Kind kind, std::size_t from) const;

    Fields take_header(ByteView header);
    Fields take_payload(ByteView bytes);
    Fields finish_payload();
    bool agrees(const Program& candidate, ByteView payload) const;
    void start_computing();
    void send_output();
    std::uint32_t seed() const;
    void finish_run();

    const std::deque<Program>& programs_;
    Conditions& conditions_;
    Counts& counts_;
    bool describing_;
    std::optional<Run> run_;
    bool stalled_ = false;
    /// The token of each model whose parameters are on the chip.
    std::map<std::size_t, std::uint64_t> cached_;
    std::uint32_t inferences_since_stop_ = 0;
};

}  // namespace tpud::emulator
