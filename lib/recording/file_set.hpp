#pragma once

#include <set>

#include "lib/recording/debug_event.hpp"
#include "lib/recording/record_file.hpp"

namespace tpud::recording {

/// The files of a set, all of which TensorFlow wants. Each refers only to those before it.
enum class Part { Metadata, SourceFiles, StackFrames, Graphs, Execution, GraphExecutionTraces };

constexpr auto names_of(Part) {
    return names("metadata", "source_files", "stack_frames", "graphs", "execution", "graph_execution_traces");
}

/// A set's files are named PREFIX.PART.
std::string path_of(const std::string& prefix, Part part);

/// The prefixes of the sets in a folder, as paths, in order.
std::vector<std::string> find_file_sets(const std::string& folder);

/// Writes a tfdbg2 file set, which TensorFlow's DebugDataReader can open after any flush.
class FileSetWriter {
public:
    /// Creates the folder if need be. Throws if it has a recording already.
    explicit FileSetWriter(const std::string& folder);

    /// Does nothing for an id that it has seen.
    void add(const Device& device);
    /// Declares its device and its model, if they are new.
    void add(const Execution& execution);
    void add_event(Part part, std::string_view debug_event);
    void flush();

    std::size_t devices() const { return devices_.size(); }

private:
    std::vector<GrowingFile> files_;
    std::set<std::int32_t> devices_;
    std::set<std::string> models_;
    std::int64_t next_tensor_id_ = 1;
};

}  // namespace tpud::recording
