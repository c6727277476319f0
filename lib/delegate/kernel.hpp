#pragma once

#include "lib/delegate/interpreter.hpp"
#include "lib/delegate/remote_model.hpp"

namespace tpud::delegate {

/// One Edge TPU node of one interpreter. It keeps nothing from one inference to the next, because the interpreter may
/// replace it at any resize: a model's state lives in the interpreter's variable tensors.
class Kernel {
public:
    /// The operator's custom options, which hold the compiled model, stay the interpreter's.
    explicit Kernel(ByteView custom_options) : custom_options_(custom_options) {}

    /// Comes before prepare().
    void bind(Wiring wiring, Target target);

    /// Loads the model, checks the tensors against it, and gives the outputs the inputs' batch size.
    void prepare(const Interpreter& interpreter);
    void invoke(const Interpreter& interpreter);

private:
    ByteView custom_options_;
    Wiring wiring_;
    Target target_;
    std::optional<RemoteModel> model_;
};

}  // namespace tpud::delegate
