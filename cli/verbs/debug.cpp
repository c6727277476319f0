#include "cli/verbs.hpp"

namespace tpud::cli {

void add_debug(const Verbs& verbs) {
    const Verbs debug = verbs.group("debug", "Record runs for TensorFlow's debugger and Perfetto");
    add_debug_record(debug);
    add_debug_merge(debug);
}

}  // namespace tpud::cli
