#pragma once

#include <string>
#include <vector>

namespace tpud::cli {

/// As in "DEQUANTIZE x2, TFLite_Detection_PostProcess".
std::string summarize_operators(const std::vector<std::string>& names);

}  // namespace tpud::cli
