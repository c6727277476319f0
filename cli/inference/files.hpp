#pragma once

#include <string>
#include <vector>

#include "lib/tensor/tensor.hpp"

namespace tpud::cli {

struct InputFile {
    std::string path;
    /// From the deepest folder that holds all the inputs, so different files never share one.
    std::string name;
};

bool is_folder(const std::string& path);

/// Files stay in the order given, and a folder becomes everything beneath it, sorted by path. Left out of folders are
/// hidden files, those that file managers leave, and the folder `skip`.
std::vector<InputFile> list_inputs(const std::vector<std::string>& paths, const std::string& skip);

/// Writes a .npy file, and any folders that it needs.
void save_tensor(const std::string& path, const Tensor& tensor);

}  // namespace tpud::cli
