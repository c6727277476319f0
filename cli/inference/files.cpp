#include "cli/inference/files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/tensor/npy.hpp"

namespace tpud::cli {
namespace {

namespace fs = std::filesystem;

bool is_clutter(const std::string& name) {
    return name.starts_with('.') || name == "Thumbs.db" || name == "desktop.ini" || name == "__MACOSX" ||
           name == "@eaDir";
}

/// Whatever cannot be read is listed as it is, to be reported in its turn.
void add_folder(std::vector<std::string>& files, const fs::path& folder, const fs::path& skip) {
    std::error_code error;
    std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
    if (error) files.push_back(folder);
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
        // Opening a pipe would wait for ever.
        if (is_clutter(entry.path().filename()) || entry.is_other(error)) continue;
        if (!entry.is_directory(error) || entry.is_symlink(error)) {
            files.push_back(entry.path());
        } else if (!fs::equivalent(entry, skip, error)) {
            add_folder(files, entry, skip);
        }
    }
}

}  // namespace

bool is_folder(const std::string& path) {
    std::error_code unknown;
    return fs::is_directory(path, unknown);
}

std::vector<InputFile> list_inputs(const std::vector<std::string>& paths, const std::string& skip) {
    const fs::path here = fs::current_path();
    const auto in_full = [&](const fs::path& path) { return (here / path).lexically_normal().string(); };

    std::vector<std::string> found;
    std::string root;
    for (const std::string& path : paths) {
        const bool folder = is_folder(path);
        if (folder) {
            add_folder(found, path, skip);
        } else {
            found.push_back(path);
        }
        const std::string full = in_full(folder ? path + '/' : path);
        if (root.empty()) root = full;
        root.erase(std::ranges::mismatch(root, full).in1, root.end());
        root.erase(root.rfind('/') + 1);
    }

    std::vector<InputFile> files;
    files.reserve(found.size());
    for (const std::string& path : found) {
        const std::string full = in_full(path);
        files.push_back({path, full.substr(std::min(root.size(), full.size()))});
    }
    return files;
}

void save_tensor(const std::string& path, const Tensor& tensor) {
    make_folders(fs::path(path).parent_path());
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file) fail_errno("cannot write {}", path);
    write_all(file.get(), path, npy::header_for(tensor.spec));
    write_all(file.get(), path, tensor.bytes);
}

}  // namespace tpud::cli
