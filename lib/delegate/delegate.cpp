#include "lib/delegate/delegate.hpp"

#include "lib/delegate/kernel.hpp"
#include "lib/delegate/report.hpp"

namespace tpud::delegate {
namespace {

constexpr const char* operator_name = "edgetpu-custom-op";

struct Delegate {
    explicit Delegate(const Choice& choice) : context(choice) {}

    DeviceContext context;
    tflite::Delegate face{};
};

Reporter reporter_for(tflite::Context* context) {
    return [context](const char* line) { context->report_error(context, "%s", line); };
}

tflite::Result outcome_of(tflite::Context* context, auto work) {
    const auto succeed = [&] {
        work(Interpreter(context));
        return true;
    };
    return guarded(succeed, reporter_for(context)) ? tflite::Result::Ok : tflite::Result::Failed;
}

Kernel& kernel_of(const tflite::Node* node) {
    if (node->user_data == nullptr) fail(Status::FailedPrecondition, "the Edge TPU operator could not be set up");
    return *static_cast<Kernel*>(node->user_data);
}

void free_kernel(tflite::Context*, void* kernel) { delete static_cast<Kernel*>(kernel); }

tflite::Result invoke(tflite::Context* context, tflite::Node* node) {
    return outcome_of(context, [&](const Interpreter& interpreter) { kernel_of(node).invoke(interpreter); });
}

/// The node that takes the operator's place has no options, and has its tensors sorted and pruned, so both come from
/// the original.
void* init_delegated(tflite::Context* context, const void* buffer, std::size_t) {
    const auto make = [&] {
        const auto& params = *static_cast<const tflite::DelegateParams*>(buffer);
        const tflite::Node& original = Interpreter(context).node(params.nodes_to_replace->items().front());
        auto kernel = std::make_unique<Kernel>(
            ByteView(original.custom_options, static_cast<std::size_t>(original.custom_options_size)));
        kernel->bind(Wiring::of(original), static_cast<Delegate*>(params.delegate->data)->context.target());
        return kernel.release();
    };
    return guarded(make, reporter_for(context));
}

tflite::Result prepare_delegated(tflite::Context* context, tflite::Node* node) {
    return outcome_of(context, [&](const Interpreter& interpreter) { kernel_of(node).prepare(interpreter); });
}

void* init_custom(tflite::Context* context, const void* options, std::size_t size) {
    return guarded([&] { return new Kernel({static_cast<const std::uint8_t*>(options), size}); },
                   reporter_for(context));
}

/// The program names its device only after the interpreter has been built.
tflite::Result prepare_custom(tflite::Context* context, tflite::Node* node) {
    return outcome_of(context, [&](const Interpreter& interpreter) {
        const tflite::ExternalContext* opened = context->get_external_context(context, tflite::edge_tpu_context);
        kernel_of(node).bind(Wiring::of(*node), opened != nullptr ? static_cast<const DeviceContext*>(opened)->target()
                                                                  : Target{Settings::from_environment()});
        kernel_of(node).prepare(interpreter);
    });
}

constexpr tflite::Registration registration(decltype(tflite::Registration::init) init,
                                            decltype(tflite::Registration::prepare) prepare, const char* name) {
    return {.init = init, .free = free_kernel, .prepare = prepare, .invoke = invoke, .custom_name = name, .version = 1};
}

constexpr tflite::Registration delegated = registration(init_delegated, prepare_delegated, "tpud");
constexpr tflite::Registration custom = registration(init_custom, prepare_custom, operator_name);

tflite::Result claim_nodes(tflite::Context* context, tflite::Delegate* face) {
    return outcome_of(context, [&](const Interpreter& interpreter) {
        // pycoral's pipelines take it for granted.
        context->set_external_context(context, tflite::edge_tpu_context, &static_cast<Delegate*>(face->data)->context);
        for (const int index : interpreter.nodes_of(operator_name)) {
            // An interpreter whose tensors we cannot read is refused before anything relies on them.
            const Wiring wiring = Wiring::of(interpreter.node(index));
            interpreter.operands(wiring.inputs);
            interpreter.operands(wiring.outputs);
            // One at a time, or neighbours would be merged into one kernel.
            interpreter.replace(index, delegated, face);
        }
    });
}

}  // namespace

tflite::Delegate* create_delegate(const Choice& choice) {
    auto* delegate = new Delegate(choice);
    // With any other flags the interpreter prepares the original operator, which it does not know.
    delegate->face = {.data = delegate, .prepare = claim_nodes, .flags = tflite::allow_dynamic_tensors};
    return &delegate->face;
}

void destroy_delegate(tflite::Delegate* delegate) {
    if (delegate != nullptr) delete static_cast<Delegate*>(delegate->data);
}

}  // namespace tpud::delegate

const tpud::delegate::tflite::Registration* edgetpu::RegisterCustomOp() { return &tpud::delegate::custom; }
