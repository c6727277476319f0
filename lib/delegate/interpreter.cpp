#include "lib/delegate/interpreter.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "lib/base/c_ptr.hpp"
#include "lib/base/error.hpp"

namespace tpud::delegate {
namespace {

void check(tflite::Result result, std::string_view action) {
    if (result != tflite::Result::Ok) fail(Status::Internal, "the interpreter would not {}", action);
}

std::vector<int> copy_of(const tflite::IntArray& array) { return {array.items().begin(), array.items().end()}; }

CPtr<tflite::IntArray, std::free> make_int_array(std::span<const int> items) {
    auto* ints = static_cast<int*>(std::malloc(sizeof(int) + items.size_bytes()));
    if (ints == nullptr) throw std::bad_alloc();
    ints[0] = static_cast<int>(items.size());
    std::ranges::copy(items, ints + 1);
    return CPtr<tflite::IntArray, std::free>(reinterpret_cast<tflite::IntArray*>(ints));
}

std::optional<DType> dtype_of(tflite::Type type) {
    switch (type) {
    case tflite::Type::Float32: return DType::Float32;
    case tflite::Type::Int32: return DType::Int32;
    case tflite::Type::Uint8: return DType::Uint8;
    case tflite::Type::Int16: return DType::Int16;
    case tflite::Type::Int8: return DType::Int8;
    case tflite::Type::Float16: return DType::Float16;
    }
    return std::nullopt;
}

}  // namespace

Wiring Wiring::of(const tflite::Node& node) { return {copy_of(*node.inputs), copy_of(*node.outputs)}; }

std::vector<int> Interpreter::nodes_of(std::string_view name) const {
    tflite::IntArray* plan = nullptr;
    check(context_->get_execution_plan(context_, &plan), "list its nodes");
    std::vector<int> nodes = copy_of(*plan);
    std::erase_if(nodes, [&](int index) {
        const tflite::Registration& found = *look_up(index).second;
        return found.builtin_code != tflite::custom_operator || found.custom_name == nullptr ||
               found.custom_name != name;
    });
    return nodes;
}

const tflite::Node& Interpreter::node(int index) const { return *look_up(index).first; }

std::pair<const tflite::Node*, const tflite::Registration*> Interpreter::look_up(int node) const {
    tflite::Node* found = nullptr;
    tflite::Registration* registration = nullptr;
    check(context_->get_node_and_registration(context_, node, &found, &registration), "show a node");
    return {found, registration};
}

void Interpreter::replace(int node, const tflite::Registration& registration, tflite::Delegate* delegate) const {
    check(context_->replace_nodes(context_, registration, make_int_array({&node, 1}).get(), delegate),
          "hand over the Edge TPU operator");
}

std::vector<Operand> Interpreter::operands(std::span<const int> indices) const {
    std::vector<Operand> found;
    found.reserve(indices.size());
    for (const int index : indices) found.push_back(operand(index));
    return found;
}

/// No padding can protect us from tensors of another size, so each has to make sense. The plain fields come first:
/// with the wrong layout, `dims` is no pointer.
Operand Interpreter::operand(int index) const {
    const auto unsupported = [&](std::string_view flaw) {
        return Error(Status::Unimplemented, fmt::format("unsupported interpreter or model: tensor {} {}", index, flaw),
                     "", "use a 64-bit TensorFlow Lite from 2.4 to 2.19, with tensors in ordinary memory");
    };
    if (index < 0 || static_cast<std::size_t>(index) >= context_->tensors_size) throw unsupported("does not exist");
    tflite::Tensor& tensor = context_->tensors[index];
    // This is also how pycoral learns to pass a copy in place of a dma-buf.
    if (tensor.buffer_handle != tflite::no_buffer_handle) throw unsupported("has a buffer handle");
    const std::optional<DType> dtype = dtype_of(tensor.type);
    if (!dtype) throw unsupported("has a type that no Edge TPU takes");
    if (tensor.dims == nullptr || tensor.dims->items().size() > Shape::max_rank)
        throw unsupported("has no usable shape");

    const std::vector<std::int64_t> dims(tensor.dims->items().begin(), tensor.dims->items().end());
    const TensorSpec spec{*dtype, Shape(dims)};
    if (!spec.shape.is_known() || spec.byte_size() != tensor.bytes) throw unsupported("is not the size of its shape");
    return {tensor, spec};
}

void Interpreter::set_first_dimension(const Operand& operand, std::size_t length) const {
    std::vector<int> dims = copy_of(*operand.tensor.dims);
    dims.at(0) = static_cast<int>(length);
    check(context_->resize_tensor(context_, &operand.tensor, make_int_array(dims).release()), "resize an output");
}

}  // namespace tpud::delegate
