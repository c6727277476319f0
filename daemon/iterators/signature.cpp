#include "daemon/iterators/signature.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "lib/base/text.hpp"
#include "lib/dataset/dataset.hpp"
#include "lib/tensor/json_decode.hpp"

namespace tpud {

Signature read_signature(const Params& params, const Signature& fallback) {
    const Json* types = params.find("output_types");
    const Json* shapes = params.find("output_shapes");
    const std::size_t type_count = types != nullptr ? types->size() : fallback.size();
    const std::size_t shape_count = shapes != nullptr ? shapes->size() : fallback.size();
    if (type_count != shape_count || type_count == 0 || type_count > dataset::most_components) {
        fail(Status::InvalidArgument,
             "'output_types' and 'output_shapes' need an entry for each of 1 to {} components, and have {} and {}",
             dataset::most_components, type_count, shape_count);
    }
    Signature signature;
    for (std::size_t c = 0; c < type_count; ++c) {
        signature.push_back({types != nullptr ? decode_dtype((*types)[c]) : fallback[c].dtype,
                             shapes != nullptr ? decode_shape((*shapes)[c]) : fallback[c].shape});
    }
    return signature;
}

void check_compatible(const Signature& declared, const Signature& actual, std::string_view owner) {
    if (declared.size() != actual.size()) {
        fail(Status::InvalidArgument, "expected {}, and {} has {}", counted(declared.size(), "component"), owner,
             actual.size());
    }
    const auto may_agree = [](std::int64_t a, std::int64_t b) {
        return a == b || a == Shape::unknown || b == Shape::unknown;
    };
    for (std::size_t c = 0; c < declared.size(); ++c) {
        if (declared[c].dtype != actual[c].dtype ||
            !std::ranges::equal(declared[c].shape.dims(), actual[c].shape.dims(), may_agree)) {
            fail(Status::InvalidArgument, "expected {} for component {}, and {} has {}", to_string(declared[c]), c,
                 owner, to_string(actual[c]));
        }
    }
}

}  // namespace tpud
