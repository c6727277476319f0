#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

/// The parts of TensorFlow Lite's C structures that are the same in every version since 2.4. Declaring them here, and
/// not taking them from one version's headers, is what lets one library serve all versions.
namespace tpud::delegate::tflite {

static_assert(sizeof(void*) == 8, "the layouts are those of 64-bit systems");

enum class Result : int { Ok = 0, Failed = 1 };

/// These are not the numbers that model files use.
enum class Type : int { Float32 = 1, Int32 = 2, Uint8 = 3, Int16 = 7, Int8 = 9, Float16 = 10 };

inline constexpr int no_buffer_handle = -1;
inline constexpr std::int32_t custom_operator = 32;
inline constexpr int edge_tpu_context = 2;
inline constexpr std::int64_t allow_dynamic_tensors = 1;

/// Its elements follow it in memory.
struct IntArray {
    int size;

    std::span<const int> items() const { return {&size + 1, static_cast<std::size_t>(size)}; }
};

struct Tensor {
    Type type;
    std::uint8_t* data;
    const IntArray* dims;
    float scale;
    std::int32_t zero_point;
    int allocation_type;
    std::size_t bytes;
    void* allocation;
    const char* name;
    void* delegate;
    int buffer_handle;
    bool data_is_stale;
    bool is_variable;
    std::array<void*, 4> unused;
};
static_assert(sizeof(Tensor) == 112 && offsetof(Tensor, bytes) == 40 && offsetof(Tensor, is_variable) == 77);

struct Node {
    const IntArray* inputs;
    const IntArray* outputs;
    std::array<void*, 2> unused;
    void* user_data;
    void* builtin_data;
    const std::uint8_t* custom_options;
    int custom_options_size;
};
static_assert(offsetof(Node, user_data) == 32 && offsetof(Node, custom_options_size) == 56);

struct Context;

/// It is passed by value and has grown over the years. Without the padding a newer interpreter would take whatever
/// follows it on the stack for pointers. The interpreter's own are shorter, and must never be copied.
struct Registration {
    void* (*init)(Context*, const void* buffer, std::size_t size);
    void (*free)(Context*, void* user_data);
    Result (*prepare)(Context*, Node*);
    Result (*invoke)(Context*, Node*);
    void* profiling_string;
    std::int32_t builtin_code;
    const char* custom_name;
    int version;
    std::array<void*, 24> padding;
};
static_assert(sizeof(Registration) == 256 && offsetof(Registration, custom_name) == 48);

struct Delegate {
    void* data;
    Result (*prepare)(Context*, Delegate*);
    std::array<void*, 3> unused;
    std::int64_t flags;
    std::array<void*, 26> padding;
};
static_assert(sizeof(Delegate) == 256 && offsetof(Delegate, flags) == 40);

/// What a delegate's `init` gets as its buffer.
struct DelegateParams {
    Delegate* delegate;
    const IntArray* nodes_to_replace;
};

struct ExternalContext {
    int kind = edge_tpu_context;
    Result (*refresh)(Context*) = nullptr;
};

struct Context {
    std::size_t tensors_size;
    Result (*get_execution_plan)(Context*, IntArray** plan);
    Tensor* tensors;
    void* implementation;
    /// Takes `dims`, which it will give to free().
    Result (*resize_tensor)(Context*, Tensor*, IntArray* dims);
    void (*report_error)(Context*, const char* format, ...);
    void* add_tensors;
    Result (*get_node_and_registration)(Context*, int index, Node**, Registration**);
    Result (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
    int recommended_threads;
    ExternalContext* (*get_external_context)(Context*, int kind);
    void (*set_external_context)(Context*, int kind, ExternalContext*);
};
static_assert(offsetof(Context, replace_nodes) == 64 && offsetof(Context, set_external_context) == 88);

}  // namespace tpud::delegate::tflite
