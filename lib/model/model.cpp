#include "lib/model/model.hpp"

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"
#include "lib/model/custom_options.hpp"
#include "lib/model/hints.hpp"
#include "lib/model/schema.hpp"

namespace tpud::model {
namespace {

bool has_identifier(ByteView file, std::string_view identifier) {
    return file.size() >= 8 && text_of(file.subspan(4, 4)) == identifier;
}

/// Cuts a file down to a part of it. That also aligns the part, which compilers do not.
Bytes keep_only(Bytes file, ByteView part) {
    if (part.size() <= file.capacity() - file.capacity() / 8) return {part.begin(), part.end()};
    std::memmove(file.data(), part.data(), part.size());
    file.resize(part.size());
    return file;
}

struct Programs {
    Table main;
    std::optional<Table> caching;
};

Programs choose_programs(ByteView package_bytes, Budget& budget) {
    constexpr std::string_view what = "the compiled package";
    const Table package = Table::root(package_bytes, what, budget);
    if (const auto version = package.scalar<std::int32_t>(schema::package::min_runtime_version);
        version > newest_runtime_version) {
        fail(Status::Unimplemented, "the model needs Edge TPU runtime version {}, and the newest supported is {}",
             version, newest_runtime_version);
    }
    if (package.scalar<std::int32_t>(schema::package::virtual_chip_id) == -1) {
        fail(Status::Unimplemented, "the model is compiled to span several chips, which is not supported");
    }
    const std::vector<ByteView> executables =
        Table::root(package.bytes(schema::package::multi_executable), what, budget)
            .blobs(schema::multi_executable::executables);
    if (executables.size() == 1) return {Table::root(executables[0], what, budget)};

    std::array<std::optional<Table>, 3> by_type;
    for (const ByteView bytes : executables) {
        const Table executable = Table::root(bytes, what, budget);
        const auto type = executable.scalar<std::uint16_t>(schema::executable::type);
        if (type >= by_type.size() || by_type[type]) {
            fail(Status::InvalidArgument, "the compiled package has an unknown or repeated executable type {}", type);
        }
        by_type[type] = executable;
    }
    const auto& [stand_alone, caching, execution_only] = by_type;
    if (!caching || !execution_only) {
        fail(Status::InvalidArgument, "the compiled package has {}, and no pair that caches parameters and runs",
             counted(executables.size(), "executable"));
    }
    return stand_alone ? Programs{*stand_alone} : Programs{*execution_only, caching};
}

Executable read_executable(const Table& table, const Interface& interface, std::string_view name) {
    try {
        return resolve_hints(table, interface);
    } catch (const Error& error) {
        throw error.within(name);
    }
}

std::size_t heap_bytes(const auto& items) { return items.capacity() * sizeof(items[0]); }

std::size_t named_heap_bytes(const auto& tensors) {
    std::size_t total = heap_bytes(tensors);
    for (const auto& tensor : tensors) total += tensor.name.size();
    return total;
}

}  // namespace

Model::Model(Bytes file) : digest_(sha256(file)) {
    Budget budget;
    std::optional<Signature> signature;
    ByteView package = file;
    if (has_identifier(file, "TFL3")) {
        TfliteFile tflite = read_tflite(file, budget);
        graph_ = std::move(tflite.graph);
        signature = std::move(tflite.signature);
        package = package_in(tflite.custom_options);
    } else if (!has_identifier(file, "DWN1")) {
        if (file.empty()) fail(Status::InvalidArgument, "the model is empty");
        // Its first words give away a web page or a Git LFS pointer that was downloaded in the model's place.
        if (!looks_like_custom_options(file)) {
            fail(Status::InvalidArgument, "not a TensorFlow Lite model or an Edge TPU package: it starts with {}",
                 quote(text_of(file).substr(0, 24)));
        }
        package = package_in(file);
    }
    package_ = keep_only(std::move(file), package);

    const Programs programs = choose_programs(package_, budget);
    if (const auto batch = programs.main.scalar<std::int32_t>(schema::executable::batch_size); batch != 1) {
        fail(batch > 1 ? Status::Unimplemented : Status::InvalidArgument,
             "the model is compiled for batches of {}, and only 1 is supported", batch);
    }
    Interface interface = read_interface(programs.main, signature, budget);
    main_ = read_executable(programs.main, interface, "the model's executable");
    hints_complete_ = has_complete_hints(programs.main);
    inputs_ = std::move(interface.inputs);
    outputs_ = std::move(interface.outputs);

    if (programs.caching) {
        caching_ = read_executable(*programs.caching, {}, "the model's caching executable");
        hints_complete_ = hints_complete_ && has_complete_hints(*programs.caching);
        caching_token_ = programs.caching->scalar<CachingToken>(schema::executable::caching_token);
        if (caching_token_ == CachingToken::None) {
            fail(Status::InvalidArgument, "the model caches its parameters, but has no caching token");
        }
    }
}

std::shared_ptr<const Model> Model::inspect(Bytes file) {
    return std::shared_ptr<const Model>(new Model(std::move(file)));
}

std::shared_ptr<const Model> Model::parse(Bytes file) {
    auto model = inspect(std::move(file));
    if (!model->hints_complete()) {
        throw Error(
            Status::Unimplemented, "the model's DMA hints are incomplete, so the order of its USB transfers is unknown",
            "incomplete_hints", "the compiler leaves them so for some recurrent models: try one that is unrolled");
    }
    return model;
}

std::size_t Model::memory_bytes() const {
    std::size_t total = sizeof(Model) + heap_bytes(package_) + heap_bytes(main_.steps) + named_heap_bytes(inputs_) +
                        named_heap_bytes(outputs_) + named_heap_bytes(graph_.inputs) +
                        named_heap_bytes(graph_.outputs) + heap_bytes(graph_.cpu_operators);
    if (caching_) total += heap_bytes(caching_->steps);
    for (const Output& output : outputs_) total += output.layout.runs().size_bytes();
    for (const std::string& name : graph_.cpu_operators) total += name.size();
    return total;
}

}  // namespace tpud::model
