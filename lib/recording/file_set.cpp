#include "lib/recording/file_set.hpp"

#include <algorithm>
#include <filesystem>
#include <random>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/recording/timeline_file.hpp"

namespace tpud::recording {
namespace {

void make_empty_folder(const std::string& folder) {
    make_folders(folder);
    std::error_code error;
    if (!find_file_sets(folder).empty() || std::filesystem::exists(timeline_path(folder), error)) {
        throw Error(Status::FailedPrecondition, fmt::format("{} already holds a recording", folder), "recording_exists",
                    "name a new folder: a recording is never overwritten");
    }
}

}  // namespace

std::string path_of(const std::string& prefix, Part part) { return fmt::format("{}.{}", prefix, name_of(part)); }

std::vector<std::string> find_file_sets(const std::string& folder) {
    std::error_code error;
    std::set<std::string> prefixes;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        std::filesystem::path path = entry.path();
        const std::string extension = path.extension();
        // A copy that has been through macOS has a "._" twin of each file.
        if (extension.empty() || path.filename().string().starts_with('.')) continue;
        if (from_name<Part>(extension.substr(1))) prefixes.insert(path.replace_extension());
    }
    if (error) {
        errno = error.value();
        fail_errno("cannot read the folder {}", folder);
    }
    return {prefixes.begin(), prefixes.end()};
}

FileSetWriter::FileSetWriter(const std::string& folder) {
    make_empty_folder(folder);
    // With one name for all, only one of two writers that start together can create its files.
    const std::string prefix = folder + "/tfdbg_events.tpud";
    for (std::size_t part = 0; part < enum_names<Part>.size(); ++part) {
        files_.emplace_back(path_of(prefix, static_cast<Part>(part)));
    }
    add_event(Part::Metadata, metadata_event(wall_now(), fmt::format("{:08x}", std::random_device()())));
    flush();
}

void FileSetWriter::add(const Device& device) {
    if (devices_.insert(device.id).second) add_event(Part::Graphs, device_event(wall_now(), device));
}

void FileSetWriter::add(const Execution& execution) {
    add(execution.device);
    if (models_.insert(execution.model).second) {
        add_event(Part::Graphs, graph_event(execution));
        add_event(Part::Graphs, operator_event(execution));
    }
    add_event(Part::Execution, execution_event(execution, next_tensor_id_));
    next_tensor_id_ += std::ssize(execution.outputs);
    for (std::size_t output = 0; output < execution.outputs.size(); ++output) {
        add_event(Part::GraphExecutionTraces, shape_event(execution, output));
    }
}

void FileSetWriter::add_event(Part part, std::string_view debug_event) {
    GrowingFile& file = files_.at(static_cast<std::size_t>(part));
    file.append(frame_record(debug_event));
    // A declaration must reach the disk before anything that refers to it.
    if (part == Part::Graphs) file.flush();
}

void FileSetWriter::flush() { std::ranges::for_each(files_, &GrowingFile::flush); }

}  // namespace tpud::recording
