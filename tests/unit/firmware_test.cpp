#include "lib/coral/firmware.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "lib/base/file.hpp"
#include "lib/base/sha256.hpp"
#include "tests/unit/refusal.hpp"

using namespace tpud;
using namespace tpud::coral;
using namespace std::string_literals;

namespace {

/// Starts as Google's image does and has its size, which is all that a search of a library goes by.
std::string image_of(char filler) {
    std::string image = "\x02\x1e\x57\x02\x14\xfa\xc2\x2f\xc2\x31\xc2\x23\x22\x12\x24\x68"s;
    image.resize(10'783, filler);
    return image;
}

std::string image() { return image_of('a'); }
FirmwareHash pinned() { return {to_hex(sha256(bytes_of(image())))}; }
std::string library_with(const std::string& contents) { return "\177ELF code" + contents + "more code"; }
std::string extract(const std::string& file) {
    return std::string(text_of(extract_firmware(bytes_of(file), pinned())));
}

struct Machine {
    std::string root = std::filesystem::temp_directory_path() / "firmware-XXXXXX";
    FirmwareSettings settings{.sha256 = pinned()};

    Machine() {
        REQUIRE(::mkdtemp(root.data()));
        settings.state_dir = root + "/state";
        ::setenv("LD_LIBRARY_PATH", (root + "/first:" + root + "/second").c_str(), 1);
    }
    ~Machine() {
        std::error_code ignored;
        std::filesystem::remove_all(root, ignored);
    }

    std::string put(const std::string& name, const std::string& contents) const {
        const std::filesystem::path path = root + "/" + name;
        std::filesystem::create_directories(path.parent_path());
        write_file_atomically(path, bytes_of(contents));
        return path;
    }
};

}  // namespace

TEST_CASE("firmware is taken from the image itself or from a library") {
    CHECK(extract(image()) == image());
    CHECK(extract(library_with(image())) == image());
    CHECK(extract(library_with(image_of('b') + image())) == image());
}

TEST_CASE("a pinned hash is 64 hexadecimal digits, in either case") {
    FirmwareHash hash;
    read_value(std::string(64, 'A'), hash);
    CHECK(hash.hex == std::string(64, 'a'));
    CHECK_REFUSED(read_value(std::string(63, 'a'), hash), "64 hexadecimal digits");
    CHECK_REFUSED(read_value(std::string(64, 'g'), hash), "64 hexadecimal digits");
}

TEST_CASE("a file without the firmware is refused as what it is") {
    CHECK_REFUSED(extract(""), "empty");
    CHECK_REFUSED(extract(image().substr(0, 5000)), "cut short or changed");
    CHECK_REFUSED(extract(image_of('b')), "cut short or changed");
    CHECK_REFUSED(extract(library_with(image().substr(0, 100))), "library without that image");
    CHECK_REFUSED(extract("\n<!DOCTYPE html>\n<html lang=\"en\">"), "web page");
    CHECK_REFUSED(extract("!<arch>\ndebian-binary"), "unpack it first");
    CHECK_REFUSED(extract("\x02\x23\x8d\x02\x1b\x6c\xc2\x2f"), "multi-endpoint");
    CHECK_REFUSED(extract_firmware(bytes_of(image()), FirmwareHash()), "3b07311b");
}

TEST_CASE_FIXTURE(Machine, "Google's library is found behind one that holds no firmware") {
    put("first/libedgetpu.so.1", library_with(""));
    put("second/libedgetpu.so.1.0", library_with(""));
    CHECK(find_firmware(settings).image.empty());

    const std::string moved_aside = put("second/libedgetpu.so.1.0.distrib", library_with(image()));
    const FirmwareSearch search = find_firmware(settings);
    CHECK(search.source == moved_aside);
    CHECK(text_of(search.image) == image());
    CHECK(search.problems.empty());
}

TEST_CASE_FIXTURE(Machine, "a kept copy is found again, and anyone can read it") {
    const mode_t usual = ::umask(077);
    const std::string kept = keep_firmware(bytes_of(image()), settings.state_dir);
    ::umask(usual);
    CHECK(find_firmware(settings).source == kept);
    CHECK(static_cast<int>(std::filesystem::status(kept).permissions()) == 0644);
}

TEST_CASE_FIXTURE(Machine, "a bad configured file and a damaged copy are reported, and passed over") {
    settings.file = root + "/absent.bin";
    keep_firmware(bytes_of(image_of('b')), settings.state_dir);
    const std::string library = put("first/libedgetpu.so.1", library_with(image()));

    const FirmwareSearch search = find_firmware(settings);
    CHECK(search.source == library);
    REQUIRE(search.problems.size() == 2);
    CHECK(search.problems[0] == settings.file + ": there is no such file");
    CHECK(search.problems[1].starts_with(settings.state_dir));
}
