// Stands in for libFuzzer where there is none. Like `-runs=0`, it gives the target each file in some folders once.

#include <glob.h>

#include <cstdio>

#include "lib/base/c_ptr.hpp"
#include "lib/base/file.hpp"
#include "tests/fuzz/target.hpp"

int main(int argc, char** argv) try {
    using namespace tpud;

    for (const std::string_view folder : std::span(argv, static_cast<std::size_t>(argc)).subspan(1)) {
        if (folder.starts_with('-')) continue;
        glob_t files{};
        const CPtr<glob_t, ::globfree> owner(&files);
        if (::glob(fmt::format("{}/*", folder).c_str(), 0, nullptr, &files) != 0) {
            fail(Status::NotFound, "there are no inputs in {}", folder);
        }
        for (const char* path : std::span(files.gl_pathv, files.gl_pathc)) {
            std::fprintf(stderr, "%s\n", path);
            fuzz::test_one(read_file(path, 64 * MiB));
        }
    }
    return 0;
} catch (const std::exception& error) {
    tpud::fuzz::finding("nothing is thrown but a refusal", error.what());
}
