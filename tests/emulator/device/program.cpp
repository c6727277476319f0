#include "tests/emulator/device/program.hpp"

#include <flatbuffers/flatbuffers.h>
#include <flatbuffers/flexbuffers.h>

#include <algorithm>

#include "lib/base/error.hpp"

namespace tpud::emulator {
namespace {

void expect(bool condition, std::string_view complaint) {
    if (!condition) fail(Status::InvalidArgument, "{}", complaint);
}

/// A FlatBuffers table whose fields are read by id, and verified as they are read.
class Table {
public:
    Table(flatbuffers::Verifier& verifier, const flatbuffers::Table* table) : verifier_(&verifier), table_(table) {
        check(table_->VerifyTableStart(verifier));
        verifier.EndTable();
    }

    template <typename T>
    T scalar(int id, T absent = 0) const {
        const std::uint8_t* field = table_->GetAddressOf(slot(id));
        if (!field) return absent;
        check(verifier_->VerifyFromPointer(field, sizeof(T)));
        return flatbuffers::ReadScalar<T>(field);
    }

    std::size_t size(int id, std::int32_t absent = 0) const {
        const auto value = scalar<std::int32_t>(id, absent);
        expect(value >= 0, "a size or an index is negative");
        return value;
    }

    ByteView bytes(int id) const { return checked_bytes(pointer<flatbuffers::Vector<std::uint8_t>>(id)); }
    std::string text(int id) const { return std::string(text_of(bytes(id))); }

    Table table(int id) const {
        const auto* child = pointer<flatbuffers::Table>(id);
        expect(child != nullptr, "a table is missing");
        return {*verifier_, child};
    }

    std::vector<Table> tables(int id) const {
        std::vector<Table> all;
        for (const auto* child : children<flatbuffers::Table>(id)) all.emplace_back(*verifier_, child);
        return all;
    }

    std::vector<ByteView> strings(int id) const {
        std::vector<ByteView> all;
        for (const auto* child : children<flatbuffers::Vector<std::uint8_t>>(id)) all.push_back(checked_bytes(child));
        return all;
    }

    static void check(bool verified) { expect(verified, "it is not a well-formed FlatBuffer"); }

private:
    static flatbuffers::voffset_t slot(int id) { return static_cast<flatbuffers::voffset_t>(4 + 2 * id); }

    template <typename T>
    const T* pointer(int id) const {
        check(table_->VerifyOffset(*verifier_, slot(id)));
        return table_->GetPointer<const T*>(slot(id));
    }

    template <typename T>
    std::vector<const T*> children(int id) const {
        const auto* list = pointer<flatbuffers::Vector<flatbuffers::Offset<T>>>(id);
        if (!list) return {};
        check(verifier_->VerifyVector(list));
        std::vector<const T*> all(list->size());
        for (flatbuffers::uoffset_t i = 0; i < list->size(); ++i) all[i] = list->Get(i);
        return all;
    }

    ByteView checked_bytes(const flatbuffers::Vector<std::uint8_t>* list) const {
        check(verifier_->VerifyVector(list));
        return list ? ByteView(list->data(), list->size()) : ByteView();
    }

    flatbuffers::Verifier* verifier_;
    const flatbuffers::Table* table_;
};

/// An aligned copy of a FlatBuffer: the nested ones start anywhere in the file.
class Buffer {
public:
    explicit Buffer(ByteView bytes) : bytes_(bytes.begin(), bytes.end()), verifier_(bytes_.data(), bytes_.size()) {}

    Table root() {
        Table::check(verifier_.VerifyOffset(0) != 0);
        return {verifier_, flatbuffers::GetRoot<flatbuffers::Table>(bytes_.data())};
    }

private:
    Bytes bytes_;
    flatbuffers::Verifier verifier_;
};

Bytes package_in_options(ByteView view) {
    const Bytes options(view.begin(), view.end());
    expect(flexbuffers::VerifyBuffer(options.data(), options.size()), "the operator's options are malformed");
    const auto package = flexbuffers::GetRoot(options).AsMap()["4"].AsBlob();
    return {package.data(), package.data() + package.size()};
}

std::vector<Bytes> packages_in(ByteView file) {
    if (file.size() < 8 || text_of(file.subspan(4, 4)) != "TFL3") return {Bytes(file.begin(), file.end())};
    Buffer buffer(file);
    const Table model = buffer.root();
    const auto codes = model.tables(1);
    std::vector<Bytes> packages;
    for (const Table& subgraph : model.tables(2)) {
        for (const Table& op : subgraph.tables(3)) {
            const auto code = op.scalar<std::uint32_t>(0);
            if (code >= codes.size() || codes[code].text(1) != "edgetpu-custom-op") continue;
            packages.push_back(package_in_options(op.bytes(5)));
        }
    }
    expect(!packages.empty(), "it was not compiled for the Edge TPU");
    return packages;
}

Chunk read_chunk(const Table& table) {
    const ByteView bytes = table.bytes(0);
    Chunk chunk{.instructions = {bytes.begin(), bytes.end()}};
    for (const Table& field : table.tables(1)) {
        const std::size_t first = chunk.links.emplace_back(field.size(1));
        expect(first + 32 <= 8 * bytes.size(), "a link field lies outside its chunk");
        take_link(chunk.instructions, first);
    }
    std::ranges::sort(chunk.links);
    return chunk;
}

Step read_dma(const Table& dma, bool to_device, const std::vector<std::string>& inputs, const Program& program) {
    const Table meta = dma.table(0);
    const auto target = meta.scalar<std::uint16_t>(0);
    expect(target <= 3, "a hint has an unknown target");
    Step step{.kind = Step::Kind::Send,
              .target = static_cast<Step::Target>(target),
              .tag = 1,
              .layer = meta.text(2),
              .offset = dma.size(1),
              .size = dma.size(2)};
    if (step.target == Step::Target::Input) {
        step.index = std::ranges::find(inputs, step.layer) - inputs.begin();
        expect(step.index < inputs.size(), "a hint names an unknown input");
    } else if (step.target == Step::Target::Parameter) {
        step.tag = 2;
        expect(step.offset + step.size <= program.parameters.size(), "a hint lies outside the parameters");
    } else if (step.target == Step::Target::Output || !to_device) {
        step.kind = Step::Kind::Receive;
    }
    return step;
}

Program read_executable(ByteView bytes) {
    Buffer buffer(bytes);
    const Table executable = buffer.root();
    const ByteView parameters = executable.bytes(6);
    const auto role = executable.scalar<std::uint16_t>(13);
    expect(role <= 2, "an executable has an unknown type");
    Program program{.role = static_cast<Program::Role>(role),
                    .token = executable.scalar<std::uint64_t>(14),
                    .parameters = {parameters.begin(), parameters.end()}};
    for (const Table& chunk : executable.tables(5)) program.chunks.push_back(read_chunk(chunk));

    std::vector<std::string> inputs;
    for (const Table& layer : executable.tables(8)) {
        inputs.push_back(layer.text(0));
        program.input_sizes.push_back(layer.size(1) * layer.size(9, 1));
    }

    enum Hint : std::uint8_t { Dma = 1, Instruction, Interrupt };
    for (const Table& hint : executable.table(7).tables(0)) {
        const auto kind = hint.scalar<std::uint8_t>(0);
        if (kind == Dma) {
            program.steps.push_back(read_dma(hint.table(1), hint.scalar<std::int16_t>(2) == 0, inputs, program));
        } else if (kind == Instruction) {
            const std::size_t index = hint.table(1).size(0);
            expect(index < program.chunks.size(), "a hint names an unknown chunk");
            const std::size_t size = program.chunks[index].instructions.size();
            program.steps.push_back({.kind = Step::Kind::Send, .index = index, .size = size});
        } else if (kind == Interrupt) {
            const auto tag = static_cast<std::uint8_t>(4 + hint.table(1).scalar<std::int16_t>(0));
            program.steps.push_back({.kind = Step::Kind::Event, .tag = tag});
        }
    }
    expect(!program.steps.empty() && program.steps[0].kind == Step::Kind::Send, "a script does not start by sending");
    return program;
}

}  // namespace

std::uint32_t take_link(MutableByteView instructions, std::size_t first) {
    std::uint32_t value = 0;
    for (unsigned i = 0; i < 32; ++i) {
        std::uint8_t& byte = instructions[(first + i) / 8];
        const unsigned shift = (first + i) % 8;
        value |= ((byte >> shift) & 1U) << i;
        byte &= ~(1U << shift);
    }
    return value;
}

std::vector<Program> read_programs(ByteView file) {
    std::vector<Program> programs;
    for (const Bytes& bytes : packages_in(file)) {
        Buffer package(bytes);
        Buffer executables(package.root().bytes(1));
        const auto each = executables.root().strings(0);
        expect(!each.empty(), "it holds no executable");
        for (const ByteView executable : each) programs.push_back(read_executable(executable));
        if (each.size() == 1) programs.back().role = Program::Role::StandAlone;
    }
    return programs;
}

}  // namespace tpud::emulator
