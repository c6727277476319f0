// The input is a tensor or a dataset's description, in JSON. Whatever follows a zero byte is the dataset's file.

#include <algorithm>
#include <numeric>

#include "lib/dataset/description.hpp"
#include "lib/rpc/json_view.hpp"
#include "lib/tensor/health.hpp"
#include "lib/tensor/json_decode.hpp"
#include "lib/tensor/json_encode.hpp"
#include "tests/fuzz/target.hpp"

namespace tpud::fuzz {
namespace {

using namespace dataset;

/// In place of the daemon's limits, which it applies at the same two points.
constexpr std::size_t most_threads = 8;
constexpr std::size_t most_bytes = 256 * KiB;

std::string encoded(const Tensor& tensor, InlineEncoding encoding) {
    JsonWriter json;
    encode_tensor(json, tensor, encoding);
    require(json.text().size() <= max_encoded_bytes(tensor.spec, encoding), "a reply's size is known beforehand");
    return json.take();
}

void check_tensor(const Tensor& tensor) {
    require(tensor.bytes.size() == tensor.spec.byte_size(), "a tensor has the bytes that its spec calls for");
    const TensorHealth health = health_of(tensor);
    require(std::reduce(health.begin(), health.end()) == tensor.spec.shape.elements(), "each element is of one class");

    for (const InlineEncoding encoding : {InlineEncoding::Values, InlineEncoding::Base64}) {
        const std::string text = encoded(tensor, encoding);
        const Tensor again = decode_tensor(JsonView::parse(text).json());
        // As values, all NaNs are one.
        const bool exact = encoding == InlineEncoding::Base64 || text.find("NaN") == std::string::npos;
        require(
            again.spec == tensor.spec && (exact ? same(again.bytes, tensor.bytes) : encoded(again, encoding) == text),
            "a tensor survives a round trip", text);
    }
}

/// The bytes of each component, or nothing for an element that failed.
using Element = std::optional<std::vector<Bytes>>;

/// Reads into slots that run backwards, in memory that starts out full of `filler`.
std::vector<Element> read(const Dataset& dataset, std::span<const std::uint64_t> indices, std::uint8_t filler) {
    const Layout& layout = dataset.layout();
    std::vector<Bytes> columns;
    columns.reserve(layout.components.size());
    for (const TensorSpec& spec : layout.components) columns.emplace_back(indices.size() * spec.byte_size(), filler);
    std::vector<Pick> picks;
    for (const std::uint64_t index : indices) picks.push_back({index, indices.size() - 1 - picks.size()});
    const Shortfalls shortfalls = dataset.read(picks, {{columns.begin(), columns.end()}});

    std::vector<Element> elements;
    for (std::size_t slot = indices.size(); slot-- > 0;) {
        Element& element = elements.emplace_back();
        const auto shortfall = std::ranges::find(shortfalls, slot, &Shortfall::slot);
        const bool whole = shortfall == shortfalls.end();
        if (!whole && shortfall->error) {
            check_refusal(*shortfall->error);
            continue;
        }
        element.emplace();
        for (std::size_t c = 0; c < columns.size(); ++c) {
            TensorSpec spec = layout.components[c];
            const ByteView bytes = ByteView(columns[c]).subspan(slot * spec.byte_size());
            if (!whole) {
                require(layout.short_within(indices[elements.size() - 1] + 1), "the layout tells of short batches");
                require(shortfall->rows > 0 && shortfall->rows < spec.shape[0], "a short batch has fewer rows");
                spec.shape = spec.shape.row().stacked(shortfall->rows);
            }
            element->push_back(copy_of(bytes.first(spec.byte_size())));
        }
    }
    return elements;
}

void check_dataset(const Dataset& dataset) {
    const Layout& layout = dataset.layout();
    require(layout.signature().size() == layout.components.size(), "each component has a signature");

    std::vector<std::uint64_t> indices{0, 1, 2, layout.size / 2, layout.size - 1};
    std::erase_if(indices, [&](std::uint64_t index) { return index >= layout.size; });
    if (indices.size() * layout.element_bytes() + dataset.working_bytes(indices.size()) > most_bytes) return;

    const std::vector<Element> together = read(dataset, indices, 0);
    for (std::size_t i = 0; i < indices.size(); ++i) {
        require(read(dataset, {&indices[i], 1}, 0xff)[0] == together[i], "an element depends on its position alone");
    }
}

DatasetPtr build(const Json& stages, ByteView file) {
    const Needs needs = needs_of(stages);
    if (std::reduce(needs.pools.begin(), needs.pools.end()) > most_threads) return nullptr;
    Inputs inputs;
    for (const Json* tensor : needs.tensors) inputs.tensors.push_back(decode_tensor(*tensor));
    if (needs.file) inputs.file = sealed_file(file);
    return from_description(stages, std::move(inputs));
}

}  // namespace

void test_one(ByteView input) {
    const std::string_view text = text_of(input).substr(0, text_of(input).find('\0'));
    const ByteView file = input.subspan(std::min(text.size() + 1, input.size()));
    JsonView json;
    if (!accepts([&] { json = JsonView::parse(text); })) return;

    if (text.starts_with('[')) {
        DatasetPtr dataset;
        if (accepts([&] { dataset = build(json.json(), file); }) && dataset) check_dataset(*dataset);
    } else if (Tensor tensor; accepts([&] { tensor = decode_tensor(json.json()); })) {
        check_tensor(tensor);
    }
}

}  // namespace tpud::fuzz
