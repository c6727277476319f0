#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <string>

#include "lib/base/c_ptr.hpp"
#include "lib/base/unique_fd.hpp"

/// Debug recordings: a tfdbg2 file set for TensorFlow's tools, and a timeline for Perfetto, in one folder.
namespace tpud::recording {

/// Told of damage in a file that is being read. The message names the file.
using OnDamage = std::function<void(std::string message)>;

inline void close_stream(std::FILE* stream) { static_cast<void>(std::fclose(stream)); }
using Stream = CPtr<std::FILE, close_stream>;

/// Null, after telling `on_damage`, if it cannot be opened.
Stream open_stream(const std::string& path, const OnDamage& on_damage);

/// A new file that is whole after every flush, even one that fails: it always ends with `trailer`.
class GrowingFile {
public:
    /// Throws if the file exists.
    explicit GrowingFile(std::string path, std::string trailer = {});

    /// A unit that is written entirely or not at all.
    void append(std::string_view bytes);
    void flush();

private:
    void write_at_end(std::string_view bytes) const;

    std::string path_;
    std::string trailer_;
    UniqueFd file_;
    /// Where the trailer starts.
    off_t end_ = 0;
    std::string unwritten_;
};

/// A payload with the length and the two checksums of the TFRecord format around it.
std::string frame_record(std::string_view payload);

/// Reads a TFRecord file. It skips a record whose payload is damaged, and ends at one whose length is.
class RecordReader {
public:
    RecordReader(std::string path, OnDamage on_damage);

    std::optional<std::string> next();
    /// Reports damage in the record last read.
    void complain(std::string_view problem) const;

private:
    bool read(void* into, std::size_t size);
    void give_up(std::string_view problem);

    std::string path_;
    OnDamage on_damage_;
    Stream stream_;
    std::size_t records_ = 0;
};

}  // namespace tpud::recording
