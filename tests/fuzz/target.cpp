#include "tests/fuzz/target.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {

/// Stands in for the log, which is where the event loop puts an exception that nobody handled.
void log::write(Level /*level*/, fmt::string_view format, fmt::format_args args) {
    const std::string line = fmt::vformat(format, args);
    fuzz::require(!line.starts_with("unhandled on the event loop"), "every exception is handled", line);
}

namespace fuzz {

void finding(std::string_view broken_rule, std::string_view detail) {
    fmt::print(stderr, "This does not hold: {}\n{}\n", broken_rule, printable(detail));
    std::abort();
}

void check_refusal(const Error& error) {
    require(error.status() != Status::Internal, "bad input is no fault of tpud's", error.message());
    require(!error.message().empty(), "a refusal gives its cause");
    require(printable(error.message()) == error.message(), "a refusal is safe to print", error.message());
}

bool same(ByteView one, ByteView other) { return text_of(one) == text_of(other); }

UniqueFd sealed_file(ByteView content) {
    UniqueFd file(::memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    write_all(file.get(), "a file in memory", content);
    require(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0 && ::lseek(file.get(), 0, SEEK_SET) == 0,
            "a file in memory can be sealed");
    return file;
}

const std::string& scratch_folder() {
    static const struct Folder {
        // In memory, where saving the state waits for no disk.
        std::string path = "/dev/shm/tpud-fuzz-XXXXXX";

        Folder() {
            if (::mkdtemp(path.data()) == nullptr) fail_errno("cannot make {}", path);
        }
        ~Folder() {
            const auto remove = [](const char* name, const struct stat*, int, FTW*) { return std::remove(name); };
            ::nftw(path.c_str(), remove, 4, FTW_DEPTH | FTW_PHYS);
        }
    } folder;
    return folder.path;
}

}  // namespace fuzz
}  // namespace tpud

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    tpud::fuzz::test_one({data, size});
    return 0;
}
