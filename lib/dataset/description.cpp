#include "lib/dataset/description.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

#include "lib/base/text.hpp"
#include "lib/dataset/sources.hpp"
#include "lib/dataset/stages.hpp"
#include "lib/dataset/thread_pool.hpp"
#include "lib/tensor/json_decode.hpp"

namespace tpud::dataset {
namespace {

/// Reading recurses through the stages.
constexpr std::size_t most_stages = 64;

/// Reads one stage's object. A key that is null counts as absent.
struct Keys {
    const Json& object;

    const Json* find(std::string_view key) const {
        const auto member = object.find(key);
        return member == object.end() || member->is_null() ? nullptr : &*member;
    }

    const Json& required(std::string_view key) const {
        const Json* value = find(key);
        if (value == nullptr) fail(Status::InvalidArgument, "'{}' is missing", key);
        return *value;
    }

    template <std::integral T = std::int64_t>
    T integer(std::string_view key, T least = std::numeric_limits<T>::min()) const {
        const Json& value = required(key);
        const bool fits = value.is_number_unsigned()
                              ? std::in_range<T>(value.get<std::uint64_t>())
                              : value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>());
        if (!fits || value.get<T>() < least) {
            fail(Status::InvalidArgument, "'{}' must be a whole number from {} to {}", key, least,
                 std::numeric_limits<T>::max());
        }
        return value.get<T>();
    }

    template <std::integral T = std::int64_t>
    std::optional<T> optional(std::string_view key, T least = std::numeric_limits<T>::min()) const {
        return find(key) != nullptr ? std::optional(integer<T>(key, least)) : std::nullopt;
    }

    /// -1 means all, as in TensorFlow, and comes out as the largest count.
    std::uint64_t count() const { return static_cast<std::uint64_t>(integer<std::int64_t>("count", -1)); }

    bool flag(std::string_view key, bool fallback) const {
        const Json* value = find(key);
        if (value != nullptr && !value->is_boolean()) fail(Status::InvalidArgument, "'{}' must be true or false", key);
        return value != nullptr ? value->get<bool>() : fallback;
    }

    DType dtype() const { return decode_dtype(required("dtype")); }

    std::size_t threads() const { return ThreadPool::size_for(integer<std::uint16_t>("num_threads")); }
};

/// A stage's keys, and what it is built on.
struct Arguments : Keys {
    const DatasetPtr& input;
    Inputs& given;
};

DatasetPtr make_range(const Arguments& args) {
    return range(args.optional("start").value_or(0), args.integer("stop"), args.optional("step").value_or(1));
}

DatasetPtr make_tensor_slices(const Arguments& args) { return tensor_slices(std::move(args.given.tensors)); }

DatasetPtr make_records(const Arguments& args) {
    return records(std::move(args.given.file), {args.dtype(), decode_shape(args.required("shape"))},
                   {.header = args.optional<std::uint64_t>("header_bytes").value_or(0),
                    .footer = args.optional<std::uint64_t>("footer_bytes").value_or(0)});
}

DatasetPtr make_npy(const Arguments& args) { return npy_rows(std::move(args.given.file)); }

DatasetPtr make_batch(const Arguments& args) {
    return batch(args.input, args.integer<std::int64_t>("batch_size", 1), args.flag("drop_remainder", false));
}

DatasetPtr make_repeat(const Arguments& args) {
    const bool for_ever = args.optional<std::int64_t>("count", -1).value_or(-1) == -1;
    return for_ever ? repeat(args.input) : repeat(args.input, args.count());
}

DatasetPtr make_take(const Arguments& args) {
    return args.integer("count") == -1 ? args.input : take(args.input, args.count());
}

DatasetPtr make_skip(const Arguments& args) { return skip(args.input, args.count()); }

DatasetPtr make_shuffle(const Arguments& args) {
    return shuffle(args.input, {.seed = static_cast<std::uint64_t>(args.integer("seed")),
                                .window = args.optional<std::uint64_t>("buffer_size", 1),
                                .each_pass = args.flag("reshuffle_each_iteration", true)});
}

DatasetPtr make_cast(const Arguments& args) {
    return cast(args.input, args.dtype(), args.optional<std::size_t>("component"));
}

DatasetPtr make_quantize(const Arguments& args) {
    const Json& scale = args.required("scale");
    if (!scale.is_number()) fail(Status::InvalidArgument, "'scale' must be a number");
    return quantize(args.input, args.dtype(),
                    {scale.get<float>(), args.optional<std::int32_t>("zero_point").value_or(0)},
                    args.optional<std::size_t>("component"));
}

DatasetPtr make_pool(const Arguments& args) { return private_thread_pool(args.input, args.threads()); }

void need_tensors(const Keys& keys, Needs& needs) {
    const Json& tensors = keys.required("tensors");
    if (!tensors.is_array() || tensors.size() > most_components) {
        fail(Status::InvalidArgument, "'tensors' must be a list of at most {}", most_components);
    }
    for (const Json& tensor : tensors) needs.tensors.push_back(&tensor);
}

void need_file(const Keys& /*keys*/, Needs& needs) { needs.file = true; }

void need_pool(const Keys& keys, Needs& needs) { needs.pools.push_back(keys.threads()); }

struct Op {
    enum class Role { Source, Stage };

    std::string_view name;
    Role role;
    DatasetPtr (*make)(const Arguments&);
    std::vector<std::string_view> keys;
    void (*need)(const Keys&, Needs&) = nullptr;
};

const Op& find_op(const Json& stage) {
    using enum Op::Role;
    static const std::vector<Op> ops = {
        {"range", Source, make_range, {"start", "stop", "step"}},
        {"tensor_slices", Source, make_tensor_slices, {"tensors"}, need_tensors},
        {"records", Source, make_records, {"dtype", "shape", "header_bytes", "footer_bytes"}, need_file},
        {"npy", Source, make_npy, {}, need_file},
        {"batch", Stage, make_batch, {"batch_size", "drop_remainder"}},
        {"repeat", Stage, make_repeat, {"count"}},
        {"take", Stage, make_take, {"count"}},
        {"skip", Stage, make_skip, {"count"}},
        {"shuffle", Stage, make_shuffle, {"seed", "buffer_size", "reshuffle_each_iteration"}},
        {"cast", Stage, make_cast, {"dtype", "component"}},
        {"quantize", Stage, make_quantize, {"dtype", "scale", "zero_point", "component"}},
        {"private_thread_pool", Stage, make_pool, {"num_threads"}, need_pool},
    };
    const auto op = stage.find("op");
    if (op == stage.end() || !op->is_string()) fail(Status::InvalidArgument, "a stage must be an object with an 'op'");
    const auto& name = op->get_ref<const std::string&>();
    if (const auto found = std::ranges::find(ops, name, &Op::name); found != ops.end()) return *found;

    std::vector<std::string_view> known(ops.size());
    std::ranges::transform(ops, known.begin(), &Op::name);
    fail(Status::InvalidArgument, "'op' must be one of {}, not {}", join(known), quote(name));
}

void check_use(const Op& op, const Json& stage, bool first) {
    if (first != (op.role == Op::Role::Source)) {
        fail(Status::InvalidArgument, "{}", first ? "the first stage must be a source" : "a source must come first");
    }
    for (const auto& [key, value] : stage.get_ref<const Json::object_t&>()) {
        if (key != "op" && std::ranges::count(op.keys, key) == 0) {
            fail(Status::InvalidArgument, "unknown key {}; it takes {}", quote(key),
                 op.keys.empty() ? "none" : join(op.keys));
        }
    }
}

/// Calls `visit(op, keys)` for each stage, and says which one an error is about.
void for_each_stage(const Json& stages, const auto& visit) {
    if (!stages.is_array() || stages.empty() || stages.size() > most_stages) {
        fail(Status::InvalidArgument, "a dataset must be a list of 1 to {} stages", most_stages);
    }
    for (std::size_t i = 0; i < stages.size(); ++i) {
        std::string place = fmt::format("dataset[{}]", i);
        try {
            const Op& op = find_op(stages[i]);
            place += fmt::format(" ({})", op.name);
            check_use(op, stages[i], i == 0);
            visit(op, Keys{stages[i]});
        } catch (const Error& error) {
            throw error.within(place);
        }
    }
}

}  // namespace

Needs needs_of(const Json& stages) {
    Needs needs;
    for_each_stage(stages, [&](const Op& op, const Keys& keys) {
        if (op.need != nullptr) op.need(keys, needs);
    });
    return needs;
}

DatasetPtr from_description(const Json& stages, Inputs inputs) {
    DatasetPtr dataset;
    for_each_stage(stages, [&](const Op& op, const Keys& keys) { dataset = op.make({keys, dataset, inputs}); });
    return dataset;
}

}  // namespace tpud::dataset
