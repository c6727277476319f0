#pragma once

#include <string>

#include "lib/base/bytes.hpp"
#include "lib/base/unique_fd.hpp"

namespace tpud {

UniqueFd open_for_reading(const std::string& path);

/// Reads to the end of a file or pipe, and refuses one of over `limit` bytes. Errors call it `name`.
Bytes read_to_end(int fd, std::string_view name, std::size_t limit);
Bytes read_file(const std::string& path, std::size_t limit);

void write_all(int fd, std::string_view name, ByteView bytes);

/// With its parents. It may exist already.
void make_folders(const std::string& path);

/// After a crash or a power cut, the file holds all of its old bytes or all of the new ones.
void write_file_atomically(const std::string& path, ByteView bytes);

}  // namespace tpud
