// Preloaded in front of umockdev's library, to make a pseudo-terminal a closer likeness of a usbfs node, and to let
// several programs share one testbed. It allocates nothing and throws nothing.

// This file defines both spellings of each call, which these two macros would merge or hide.
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include "tests/emulator/rigs/preload.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using namespace tpud::emulator::preload;
using Path = std::array<char, 512>;

template <typename Function>
Function* next(const char* name) {
    return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

const char* testbed() { return std::getenv("UMOCKDEV_DIR"); }

bool is_node(const char* path) { return std::strncmp(path, "/dev/bus/usb/", 13) == 0 && testbed(); }

Path in_testbed(const char* folder, const char* path) {
    Path full{};
    std::snprintf(full.data(), full.size(), "%s%s%s", testbed(), folder, path);
    return full;
}

int refuse(int error) {
    errno = error;
    return -1;
}

/// Holds root to the node's mode too, and never falls back on a real device of the same name, as umockdev would.
int check_access(const char* path, bool writing) {
    struct stat status{};
    if (::stat(in_testbed("", path).data(), &status) != 0) return -1;
    return writing && !(status.st_mode & S_IWUSR) ? refuse(EACCES) : 0;
}

bool take_refusal(const char* path) {
    const Path counter = in_testbed(refusals_folder, path);
    struct stat status{};
    return ::stat(counter.data(), &status) == 0 && status.st_size > 0 &&
           ::truncate(counter.data(), status.st_size - 1) == 0;
}

/// The process that opened each descriptor, if it is a node. A forked child must not close its parent's handle.
std::array<std::atomic<pid_t>, 4096> openers;

bool in_table(int fd) { return fd >= 0 && static_cast<std::size_t>(fd) < openers.size(); }
bool is_open_node(int fd) { return in_table(fd) && openers[fd] != 0 && openers[fd] == ::getpid(); }

int open_any(const char* path, int flags, mode_t mode) {
    static auto* const next_open = next<decltype(::open64)>("open64");
    if (!is_node(path)) return next_open(path, flags, mode);
    if (check_access(path, (flags & O_ACCMODE) != O_RDONLY) != 0) return -1;
    if (take_refusal(path)) return refuse(EIO);
    // As a session leader's controlling terminal, the node would send it SIGHUP on unplug.
    const int fd = next_open(path, flags | O_NOCTTY, mode);
    if (in_table(fd)) openers[fd] = ::getpid();
    return fd;
}

mode_t mode_argument(int flags, va_list arguments) {
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the callers start the list.
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = mode_argument(flags, arguments);
    va_end(arguments);
    return open_any(path, flags, mode);
}
[[gnu::alias("open")]] int open64(const char* path, int flags, ...);

int __open_2(const char* path, int flags) { return open_any(path, flags, 0); }
[[gnu::alias("__open_2")]] int __open64_2(const char* path, int flags);

int close(int fd) {
    static auto* const next_close = next<decltype(::close)>("close");
    if (is_open_node(fd)) {
        openers[fd] = 0;
        ::ioctl(fd, close_request, 0);
    }
    return next_close(fd);
}

off64_t lseek64(int fd, off64_t offset, int whence) noexcept {
    static auto* const next_lseek = next<decltype(::lseek64)>("lseek64");
    if (whence == SEEK_SET && is_open_node(fd)) return ::ioctl(fd, seek_request, static_cast<long>(offset));
    return next_lseek(fd, offset, whence);
}
off_t lseek(int fd, off_t offset, int whence) noexcept { return lseek64(fd, offset, whence); }

int faccessat(int folder, const char* path, int mode, int flags) noexcept {
    static auto* const next_faccessat = next<decltype(::faccessat)>("faccessat");
    return is_node(path) ? check_access(path, mode & W_OK) : next_faccessat(folder, path, mode, flags);
}
int eaccess(const char* path, int mode) noexcept { return faccessat(AT_FDCWD, path, mode, AT_EACCESS); }
int euidaccess(const char* path, int mode) noexcept { return eaccess(path, mode); }

int access(const char* path, int mode) noexcept {
    static auto* const next_access = next<decltype(::access)>("access");
    return is_node(path) ? check_access(path, mode & W_OK) : next_access(path, mode);
}

// umockdev names a udev monitor's socket after its descriptor alone, so one program would take over another's.
int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
    static auto* const next_bind = next<decltype(::bind)>("bind");
    if (address->sa_family != AF_NETLINK || !testbed()) return next_bind(fd, address, size);

    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "%d", fd);
    const Path shared = in_testbed("/event", name.data());
    std::snprintf(name.data(), name.size(), "%d.%d", fd, ::getpid());
    const Path own = in_testbed("/event", name.data());

    const int lock = open_any(testbed(), O_RDONLY | O_CLOEXEC, 0);
    ::flock(lock, LOCK_EX);
    const int result = next_bind(fd, address, size);
    const int error = errno;
    std::rename(shared.data(), own.data());
    ::flock(lock, LOCK_UN);
    ::close(lock);
    errno = error;
    return result;
}

}  // extern "C"
