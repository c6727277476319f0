#include "lib/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "lib/base/error.hpp"

namespace tpud {

UniqueFd open_for_reading(const std::string& path) {
    UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail_errno("cannot open {}", path);
    return file;
}

Bytes read_to_end(int fd, std::string_view name, std::size_t limit) {
    struct stat info{};
    if (::fstat(fd, &info) != 0) fail_errno("cannot read {}", name);

    // Pipes and sysfs files do not know their size, so it is only where to start.
    auto size = static_cast<std::size_t>(S_ISREG(info.st_mode) ? info.st_size : 0);
    Bytes bytes;
    for (std::size_t filled = 0; size <= limit; size = filled) {
        if (filled == bytes.size()) bytes.resize(std::max({size + 1, 2 * filled, 4 * KiB}));
        const ssize_t count = ::read(fd, bytes.data() + filled, bytes.size() - filled);
        if (count < 0 && errno != EINTR) fail_errno("cannot read {}", name);
        if (count > 0) filled += static_cast<std::size_t>(count);
        if (count == 0) {
            bytes.resize(filled);
            return bytes;
        }
    }
    fail(Status::ResourceExhausted, "{} is larger than the limit of {} bytes", name, limit);
}

Bytes read_file(const std::string& path, std::size_t limit) {
    return read_to_end(open_for_reading(path).get(), path, limit);
}

void write_all(int fd, std::string_view name, ByteView bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(fd, bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) fail_errno("cannot write {}", name);
        if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
}

void make_folders(const std::string& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) detail::fail_errno(error.value(), "cannot make the folder {}", fmt::make_format_args(path));
}

void write_file_atomically(const std::string& path, ByteView bytes) {
    const std::string draft = path + ".new";
    ::unlink(draft.c_str());
    const UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (!file) fail_errno("cannot write {}", path);
    write_all(file.get(), path, bytes);
    if (::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) fail_errno("cannot write {}", path);

    // The rename lasts only once its folder is on the disk too.
    const UniqueFd folder = open_for_reading(std::filesystem::absolute(path).parent_path());
    if (::fsync(folder.get()) != 0) fail_errno("cannot sync the folder of {}", path);
}

}  // namespace tpud
