#pragma once

#include <string>
#include <vector>

#include "lib/base/time.hpp"

namespace tpud::cli {

/// As in "DEQUANTIZE x2, TFLite_Detection_PostProcess".
std::string summarize_operators(const std::vector<std::string>& names);

/// As in "2.314 ms".
std::string milliseconds(Duration time);

/// A simulated device's results are made up, so its name never appears without saying so.
std::string device_label(const std::string& name, bool simulated);

}  // namespace tpud::cli
