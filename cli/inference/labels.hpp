#pragma once

#include <string>
#include <vector>

namespace tpud::cli {

/// A label for each of a classifier's classes, empty where a numbered file has none.
///
/// The file has a label a line: all in order, or each after its number. One that does not fit the classes is refused,
/// since labels that are off by one look as convincing as the right ones.
std::vector<std::string> read_labels(const std::string& path, std::size_t classes);

}  // namespace tpud::cli
