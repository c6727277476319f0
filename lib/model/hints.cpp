#include "lib/model/hints.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/model/schema.hpp"

namespace tpud::model {
namespace {

/// Ten seconds of USB 3. A few hints could otherwise keep a device busy for hours.
constexpr std::size_t max_transfer_bytes = 4096 * MiB;

enum class HintKind : std::uint8_t { None = 0, Dma = 1, Instruction = 2, Interrupt = 3, Fence = 4 };
enum class Buffer : std::int16_t { Output = 0, Input = 1, Parameters = 2, Scratch = 3 };
enum class Direction : std::int16_t { ToDevice = 0, FromDevice = 1 };

class LayerIndex {
public:
    LayerIndex(const std::vector<std::string>& names, std::string_view kind) : kind_(kind) {
        for (const std::string& name : names) {
            if (!index_.emplace(name, index_.size()).second) {
                fail(Status::InvalidArgument, "two {}s are named {}", kind, quote(name));
            }
        }
    }

    std::size_t find(const std::string& name) const {
        const auto found = index_.find(name);
        if (found == index_.end()) fail(Status::InvalidArgument, "there is no {} named {}", kind_, quote(name));
        return found->second;
    }

private:
    std::string_view kind_;
    std::map<std::string_view, std::size_t> index_;
};

std::vector<ByteView> read_chunks(const Table& executable) {
    std::vector<ByteView> chunks;
    for (const Table& chunk : executable.tables(schema::executable::chunks)) {
        const ByteView bits = chunk.bytes(schema::chunk::bitstream);
        if (bits.empty()) fail(Status::InvalidArgument, "instruction chunk {} is empty", chunks.size());
        // These are for addresses, which the device ignores over USB. A bad one still shows that the file is damaged.
        for (const Table& field : chunk.tables(schema::chunk::link_fields)) {
            const std::int64_t bit = field.scalar<std::int32_t>(schema::link_field::offset_bit);
            if (bit < 0 || std::cmp_greater(bit + 32, bits.size() * 8)) {
                fail(Status::InvalidArgument, "instruction chunk {} has a link field outside it", chunks.size());
            }
        }
        chunks.push_back(bits);
    }
    return chunks;
}

Range read_range(const Table& dma, std::size_t buffer_size, std::string_view buffer) {
    const std::int64_t offset = dma.scalar<std::int32_t>(schema::dma_hint::offset);
    const std::int64_t size = dma.scalar<std::int32_t>(schema::dma_hint::size);
    if (offset < 0 || size < 1 || std::cmp_greater(offset + size, buffer_size)) {
        fail(Status::InvalidArgument, "{} bytes at {} are not a range within the {} bytes of {}", size, offset,
             buffer_size, buffer);
    }
    return {static_cast<std::size_t>(offset), static_cast<std::size_t>(size)};
}

/// How far from a buffer's start it is filled without a gap, once `range` is too.
std::size_t filled_with(std::size_t filled, Range range) {
    return range.offset <= filled ? std::max(filled, range.end()) : filled;
}

class Resolver {
public:
    Resolver(const Table& executable, const Interface& interface)
        : interface_(interface),
          inputs_(interface.input_layers, "input"),
          outputs_(interface.output_layers, "output"),
          chunks_(read_chunks(executable)),
          parameters_(executable.bytes(schema::executable::parameters)),
          received_(interface.outputs.size()) {
        const std::int64_t scratch = executable.scalar<std::int32_t>(schema::executable::scratch_bytes);
        if (scratch < 0) fail(Status::InvalidArgument, "its scratch size is {}", scratch);
        result_.scratch_bytes = static_cast<std::size_t>(scratch);
        if (result_.scratch_bytes + interface.padded_bytes > max_working_bytes) {
            fail(Status::ResourceExhausted, "its inputs, outputs and scratch take {} bytes, over the limit of {} MiB",
                 result_.scratch_bytes + interface.padded_bytes, max_working_bytes / MiB);
        }
    }

    void add(const Table& hint) {
        if (finished_) fail(Status::InvalidArgument, "it comes after the completion interrupt");
        result_.steps.push_back(resolve(hint));
        if (result_.bytes_sent + result_.bytes_received > max_transfer_bytes) {
            fail(Status::ResourceExhausted, "one run would move over {} MiB, the limit", max_transfer_bytes / MiB);
        }
    }

    /// A run must end, and must leave no byte of an output as it found it.
    void check_whole() {
        if (!instructed_) fail(Status::InvalidArgument, "its hints send no instructions");
        if (!finished_) fail(Status::InvalidArgument, "its hints do not end with the completion interrupt");
        for (std::size_t i = 0; i < received_.size(); ++i) {
            std::ranges::sort(received_[i], {}, &Range::offset);
            std::size_t filled = 0;
            for (const Range range : received_[i]) filled = filled_with(filled, range);
            if (filled < interface_.outputs[i].layout.used_bytes()) {
                fail(Status::InvalidArgument, "its hints do not read all of output {}",
                     quote(interface_.output_layers[i]));
            }
        }
    }

    Executable take() && { return std::move(result_); }

private:
    Step resolve(const Table& hint) {
        const Table body = hint.table(schema::hint::body);
        const auto kind = hint.scalar<HintKind>(schema::hint::kind);
        switch (kind) {
        case HintKind::Dma: return transfer(body, hint.scalar<Direction>(schema::hint::direction));
        case HintKind::Instruction: return instructions(body.scalar<std::int32_t>(schema::instruction_hint::chunk));
        case HintKind::Interrupt: return completion(body.scalar<std::int16_t>(schema::interrupt_hint::number));
        case HintKind::Fence: return step::Fence{};
        case HintKind::None: break;
        }
        fail(Status::InvalidArgument, "its kind {} is unknown", static_cast<int>(kind));
    }

    Step instructions(std::int32_t index) {
        if (index < 0 || std::cmp_greater_equal(index, chunks_.size())) {
            fail(Status::InvalidArgument, "there is no instruction chunk {}", index);
        }
        const ByteView chunk = chunks_[static_cast<std::size_t>(index)];
        instructed_ = true;
        result_.bytes_sent += chunk.size();
        return step::Send{Tag::Instructions, chunk};
    }

    Step completion(int interrupt) {
        if (interrupt < 0 || interrupt > 3) fail(Status::InvalidArgument, "there is no interrupt {}", interrupt);
        finished_ = interrupt == 0;
        return step::Completion{interrupt};
    }

    Step transfer(const Table& dma, Direction direction) {
        const Table meta = dma.table(schema::dma_hint::meta);
        const auto buffer = meta.scalar<Buffer>(schema::meta::buffer);
        if (const auto batch = meta.scalar<std::int32_t>(schema::meta::batch); batch != 0) {
            fail(Status::InvalidArgument, "there is no batch {}", batch);
        }
        if (direction == Direction::ToDevice) {
            if (buffer == Buffer::Input) return send_input(dma, inputs_.find(meta.text(schema::meta::name)));
            if (buffer == Buffer::Parameters) return send_parameters(dma);
            if (buffer == Buffer::Scratch) return send_scratch(dma);
        } else if (direction == Direction::FromDevice) {
            if (buffer == Buffer::Output) return receive_output(dma, outputs_.find(meta.text(schema::meta::name)));
            if (buffer == Buffer::Scratch) return receive_scratch(dma);
        }
        fail(Status::InvalidArgument, "a buffer of kind {} cannot move in direction {}", static_cast<int>(buffer),
             static_cast<int>(direction));
    }

    Step send_input(const Table& dma, std::size_t input) {
        const Range range = read_range(dma, interface_.inputs[input].layout.padded_bytes(), "its input");
        result_.bytes_sent += range.size;
        return step::SendInput{input, range};
    }

    Step send_parameters(const Table& dma) {
        const Range range = read_range(dma, parameters_.size(), "the parameters");
        result_.bytes_sent += range.size;
        result_.parameter_bytes += range.size;
        return step::Send{Tag::Parameters, range.of(parameters_)};
    }

    Step send_scratch(const Table& dma) {
        const Range range = read_range(dma, result_.scratch_bytes, "scratch");
        result_.bytes_sent += range.size;
        result_.needs_clean_scratch |= range.end() > scratch_filled_;
        return step::SendScratch{range};
    }

    Step receive_scratch(const Table& dma) {
        const Range range = read_range(dma, result_.scratch_bytes, "scratch");
        result_.bytes_received += range.size;
        scratch_filled_ = filled_with(scratch_filled_, range);
        return step::ReceiveScratch{range};
    }

    Step receive_output(const Table& dma, std::size_t output) {
        const Range range = read_range(dma, interface_.outputs[output].layout.raw_bytes(), "its output");
        result_.bytes_received += range.size;
        received_[output].push_back(range);
        return step::ReceiveOutput{output, range};
    }

    const Interface& interface_;
    LayerIndex inputs_;
    LayerIndex outputs_;
    std::vector<ByteView> chunks_;
    ByteView parameters_;

    Executable result_;
    std::vector<std::vector<Range>> received_;
    std::size_t scratch_filled_ = 0;
    bool instructed_ = false;
    bool finished_ = false;
};

}  // namespace

bool has_complete_hints(const Table& executable) {
    return executable.table(schema::executable::hints).scalar<std::uint8_t>(schema::hints::complete) != 0;
}

Executable resolve_hints(const Table& executable, const Interface& interface) {
    Resolver resolver(executable, interface);
    const std::vector<Table> hints = executable.table(schema::executable::hints).tables(schema::hints::list);
    for (std::size_t i = 0; i < hints.size(); ++i) {
        try {
            resolver.add(hints[i]);
        } catch (const Error& error) {
            throw error.within(fmt::format("hint {}", i));
        }
    }
    if (has_complete_hints(executable)) resolver.check_whole();
    return std::move(resolver).take();
}

}  // namespace tpud::model
