#include "tests/emulator/device/core.hpp"

#include <algorithm>

#include "lib/base/sha256.hpp"

namespace tpud::emulator {
namespace {

using Kind = Step::Kind;
using Role = Program::Role;
using Target = Step::Target;

constexpr std::size_t header_size = 8;

Bytes pattern(std::uint32_t seed, std::size_t first, std::size_t size) {
    Bytes bytes(size);
    std::uint32_t counter = static_cast<std::uint32_t>(first) + 1000003U * seed;
    for (std::uint8_t& byte : bytes) byte = (++counter * 2654435761U) >> 24;
    return bytes;
}

void place(Bytes& buffer, std::size_t offset, ByteView bytes) {
    buffer.resize(std::max(buffer.size(), offset + bytes.size()));
    std::ranges::copy(bytes, buffer.data() + offset);
}

Fields describe(const Step& step) {
    Fields fields{{"role", "data"}, {"target", std::string(name_of(step.target))}};
    if (step.kind == Kind::Send) fields.emplace_back("tag", std::uint64_t{step.tag});
    if (step.target == Target::Input || step.target == Target::Output) fields.emplace_back("layer", step.layer);
    return fields;
}

Fields describe_chunk(const Program& program, std::size_t index, Bytes instructions) {
    NumberPairs links;
    for (const std::size_t first : program.chunks[index].links)
        links.push_back({first, take_link(instructions, first)});
    return {{"executable", std::string(name_of(program.role))},
            {"chunk", index},
            {"sha256_unlinked", to_hex(sha256(instructions))},
            {"links", links}};
}

}  // namespace

Core::Core(const std::deque<Program>& programs, Conditions& conditions, Counts& counts, bool describing)
    : programs_(programs), conditions_(conditions), counts_(counts), describing_(describing) {}

bool Core::none_left(Kind kind, std::size_t from) const {
    const auto rest = std::span(program().steps).subspan(from);
    return std::ranges::find(rest, kind, &Step::kind) == rest.end();
}

bool Core::accepting() const {
    if (stalled_) return false;
    if (!run_) return true;
    rule(step().kind != Kind::Receive, "a bulk-out was started while output was waiting to be read");
    return step().kind == Kind::Send;
}

Fields Core::take(ByteView bytes) { return run_ && run_->payload ? take_payload(bytes) : take_header(bytes); }

Fields Core::take_header(ByteView header) {
    rule(header.size() == header_size, "a header must be alone in its transfer, but {} bytes came", header.size());
    const std::uint64_t size = from_little_endian(header.first(4));
    const std::uint64_t tag = from_little_endian(header.subspan(4));
    const auto differs = [&](const Program* candidate) {
        if (run_->step >= candidate->steps.size()) return true;
        const Step& due = candidate->steps[run_->step];
        return due.kind != Kind::Send || due.tag != tag || due.size != size;
    };
    if (run_) {
        rule(!std::ranges::all_of(run_->candidates, differs),
             "a header has tag {} and length {}, but the next hint has tag {} and length {}", tag, size, step().tag,
             step().size);
    } else {
        run_ = Run{};
        for (const Program& known : programs_) run_->candidates.push_back(&known);
    }
    std::erase_if(run_->candidates, differs);
    rule(!run_->candidates.empty(), "no model given with --model starts with tag {} and length {}", tag, size);
    run_->payload.emplace().reserve(size);
    if (size == 0) finish_payload();
    return {{"role", "header"}, {"tag", tag}, {"payload_len", size}};
}

Fields Core::take_payload(ByteView bytes) {
    Bytes& payload = *run_->payload;
    rule(!bytes.empty(), "an empty transfer came in the middle of a payload");
    rule(payload.size() + bytes.size() <= step().size, "a transfer runs past the end of its payload of {} bytes",
         step().size);
    Fields fields = describe(step());
    if (step().target != Target::Instructions) fields.emplace_back("offset", step().offset + payload.size());
    payload.insert(payload.end(), bytes.begin(), bytes.end());
    if (payload.size() == step().size) fields += finish_payload();
    return fields;
}

bool Core::agrees(const Program& candidate, ByteView payload) const {
    const Step& due = candidate.steps[run_->step];
    switch (due.target) {
    case Target::Instructions: {
        const Chunk& chunk = candidate.chunks[due.index];
        Bytes unlinked(payload.begin(), payload.end());
        for (const std::size_t first : chunk.links) take_link(unlinked, first);
        return unlinked == chunk.instructions;
    }
    case Target::Parameter: return std::equal(payload.begin(), payload.end(), candidate.parameters.data() + due.offset);
    case Target::Scratch:
        return std::ranges::all_of(run_->scratch_ranges, [&](const auto& range) {
            const std::size_t first = std::max(range.first, due.offset);
            const std::size_t end = std::min(range.second, due.offset + due.size);
            const std::uint8_t* sent = run_->scratch.data();
            return first >= end || std::equal(sent + first, sent + end, payload.data() + (first - due.offset));
        });
    default: return true;
    }
}

Fields Core::finish_payload() {
    const Bytes payload = *std::exchange(run_->payload, std::nullopt);
    const Target target = step().target;
    auto& candidates = run_->candidates;
    std::erase_if(candidates, [&](const Program* candidate) { return !agrees(*candidate, payload); });
    rule(!candidates.empty(), "the {} bytes of hint {} differ from those the device expects", name_of(target),
         run_->step);
    std::erase_if(candidates, [&](const Program* candidate) {
        return candidate->role == Role::ExecutionOnly && !cached_.contains(candidate->model);
    });
    rule(!candidates.empty(), "an execution-only program was started, but its parameters are not cached");

    Fields fields;
    if (step().target == Target::Instructions && describing_) fields = describe_chunk(program(), step().index, payload);
    if (step().target == Target::Input && conditions_.mix_inputs) {
        run_->inputs.resize(std::max(run_->inputs.size(), step().index + 1));
        place(run_->inputs[step().index], step().offset, payload);
    }
    ++run_->step;
    return fields;
}

std::optional<Duration> Core::advance() {
    while (run_ && !stalled_ && !run_->payload) {
        if (run_->awaiting_reader) {
            if (!outputs.empty() && outputs.back().sent < outputs.back().owed) break;
            run_->awaiting_reader = false;
            ++run_->step;
        } else if (run_->step == program().steps.size()) {
            finish_run();
        } else if (!run_->ready_at && none_left(Kind::Send, run_->step)) {
            start_computing();
            if (const Duration left = *run_->ready_at - now(); left > 0s) return left;
        } else if (step().kind == Kind::Send || (run_->ready_at && now() < *run_->ready_at)) {
            break;
        } else if (step().kind == Kind::Receive) {
            send_output();
        } else {
            if (!std::exchange(run_->event_sent, false)) add_event(step().tag);
            ++run_->step;
        }
    }
    return std::nullopt;
}

void Core::start_computing() {
    run_->ready_at = now();
    if (program().role == Role::ParameterCaching) return;
    *run_->ready_at += conditions_.run_time;
    if (conditions_.faulty_runs == 0) return;
    --conditions_.faulty_runs;
    run_->fault = conditions_.run_fault;
    if (run_->fault == RunFault::Hang) stall();
}

void Core::send_output() {
    const bool last = none_left(Kind::Receive, run_->step + 1);
    std::size_t size = step().size;
    if (last && run_->fault == RunFault::ExtraBytes) size += 8;
    if (last && run_->fault == RunFault::ShortOutput) size -= std::min<std::size_t>(size, 8);
    if (last && conditions_.early_event && program().steps.back().kind == Kind::Event) {
        add_event(program().steps.back().tag);
        run_->event_sent = true;
    }

    Bytes bytes = pattern(seed(), run_->output_bytes, size);
    run_->output_bytes += size;
    run_->awaiting_reader = true;
    if (step().target == Target::Scratch) {
        place(run_->scratch, step().offset, bytes);
        run_->scratch_ranges.emplace_back(step().offset, step().offset + size);
    }
    if (size > 0) outputs.push_back({std::move(bytes), describe(step()), step().offset, std::min(size, step().size)});
}

std::uint32_t Core::seed() const {
    if (!conditions_.mix_inputs) return inferences_since_stop_;
    Bytes all;
    for (std::size_t i = 0; i < program().input_sizes.size(); ++i) {
        const std::size_t start = all.size();
        if (i < run_->inputs.size()) place(all, start, run_->inputs[i]);
        all.resize(start + program().input_sizes[i]);
    }
    const Digest digest = sha256(all);
    return static_cast<std::uint32_t>(from_little_endian(ByteView(digest).first(4)));
}

void Core::finish_run() {
    if (program().role == Role::ParameterCaching) {
        ++counts_.caching_runs;
        std::erase_if(cached_, [&](const auto& entry) {
            return entry.second == 0 || std::ranges::count(run_->candidates, entry.second, &Program::token) == 0;
        });
        for (const Program* candidate : run_->candidates) cached_[candidate->model] = candidate->token;
    } else {
        ++counts_.inferences;
        ++inferences_since_stop_;
        if (program().role == Role::StandAlone) cached_.clear();
    }
    // Incomplete hints stop short of the event, and the chip is left waiting for transfers that they do not list.
    if (none_left(Kind::Event, 0)) stall();
    run_.reset();
}

void Core::stop() {
    run_.reset();
    stalled_ = false;
    cached_.clear();
    inferences_since_stop_ = 0;
    std::erase_if(outputs, [](const Burst& burst) { return burst.sent < burst.owed; });
}

void Core::add_event(std::uint8_t tag) {
    Bytes event(16);
    event[12] = tag;
    events.push_back({event, {{"role", "event"}, {"tag", std::uint64_t{tag}}}});
}

void Core::add_stray_output(std::size_t size) {
    outputs.push_back({Bytes(size, 0xee), {{"role", "data"}, {"target", "stray"}}});
}

}  // namespace tpud::emulator
