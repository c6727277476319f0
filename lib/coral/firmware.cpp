#include "lib/coral/firmware.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/sha256.hpp"
#include "lib/base/text.hpp"
#include "lib/coral/folder.hpp"

namespace tpud::coral {
namespace {

using namespace std::string_view_literals;

// A library exports no symbol for the image, and its offset differs from build to build.
constexpr auto image_start = "\x02\x1e\x57\x02\x14\xfa\xc2\x2f\xc2\x31\xc2\x23\x22\x12\x24\x68"sv;
constexpr std::size_t image_size = 10'783;
/// A real library has one candidate. The bound keeps a file that is full of them from costing a hash each.
constexpr int most_candidates = 16;

constexpr auto multi_endpoint_start = "\x02\x23\x8d\x02\x1b\x6c\xc2\x2f"sv;

bool has_hash(ByteView bytes, const FirmwareHash& hash) { return to_hex(sha256(bytes)) == hash.hex; }

/// The usual mistakes in getting hold of the file.
std::string_view guess_what(std::string_view file) {
    if (file.empty()) return "it is empty";
    if (file.starts_with("\177ELF")) return "it is a library without that image (tpud's own libedgetpu holds none)";
    if (file.starts_with(image_start)) return "it starts like the image, but is cut short or changed";
    if (file.starts_with(multi_endpoint_start)) return "it is the multi-endpoint image, not the single-endpoint one";
    if (file.starts_with("!<arch>") || file.starts_with("PK") || file.starts_with("\x1f\x8b")) {
        return "it is a package or an archive, so unpack it first";
    }
    if (file.substr(0, KiB).find("<html") != std::string_view::npos) return "it is a web page, not the raw file";
    return "it is neither the image nor a libedgetpu";
}

std::string kept_path(const std::string& state_dir) { return state_dir + "/apex_latest_single_ep.bin"; }

bool is_file(const std::string& path) {
    struct stat info{};
    return ::stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode);
}

std::vector<std::string> library_folders() {
    std::vector<std::string> folders;
    const char* search_path = std::getenv("LD_LIBRARY_PATH");
    std::istringstream list(search_path ? search_path : "");
    for (std::string folder; std::getline(list, folder, ':');) folders.push_back(folder);

    for (const std::string root : {"/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64"}) {
        folders.push_back(root);
        // A library for any processor will do.
        for (const std::string& name : names_in(root)) {
            if (name.find("-linux-") != std::string::npos) folders.push_back(fmt::format("{}/{}", root, name));
        }
    }
    return folders;
}

/// All of them, not just the one that the linker would pick: that may be tpud's own, with Google's moved aside.
std::vector<std::string> installed_libraries() {
    std::vector<std::string> libraries;
    for (const std::string& folder : library_folders()) {
        for (const std::string& name : names_in(folder)) {
            std::string path = fmt::format("{}/{}", folder, name);
            if (name.starts_with("libedgetpu") && is_file(path)) libraries.push_back(std::move(path));
        }
    }
    return libraries;
}

}  // namespace

void read_value(std::string_view text, FirmwareHash& hash) {
    hash.hex.clear();
    for (const unsigned char digit : text) hash.hex += static_cast<char>(std::tolower(digit));
    if (text.size() != 2 * sizeof(Digest) || hash.hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
        fail(Status::InvalidArgument, "{} is not a SHA-256 of 64 hexadecimal digits", quote(text));
    }
}

Bytes extract_firmware(ByteView file, const FirmwareHash& hash) {
    if (!file.empty() && has_hash(file, hash)) return {file.begin(), file.end()};

    const std::string_view text = text_of(file);
    std::size_t at = text.find(image_start);
    for (int tried = 0; tried < most_candidates && at != std::string_view::npos; ++tried) {
        const ByteView candidate = bytes_of(text.substr(at, image_size));
        if (has_hash(candidate, hash)) return {candidate.begin(), candidate.end()};
        at = text.find(image_start, at + 1);
    }
    throw Error(Status::InvalidArgument,
                fmt::format("the file holds no Coral firmware with SHA-256 {}: {}", hash.hex, guess_what(text)),
                "firmware_invalid", std::string(where_to_get_firmware));
}

std::string FirmwareSearch::describe_failure() const {
    std::string text = "no Coral firmware was found, and a stick needs it after every power cut";
    for (const std::string& problem : problems) text += "; " + problem;
    return text;
}

FirmwareSearch find_firmware(const FirmwareSettings& settings) {
    FirmwareSearch search;
    const auto found_in = [&](const std::string& path, bool expected) {
        try {
            if (!is_file(path)) fail(Status::NotFound, "there is no such file");
            search.image = extract_firmware(read_file(path, firmware_file_limit), settings.sha256);
            search.source = path;
            return true;
        } catch (const Error& error) {
            if (expected) search.problems.push_back(error.within(path).message());
            return false;
        }
    };

    if (!settings.file.empty() && found_in(settings.file, true)) return search;
    const std::string kept = kept_path(settings.state_dir);
    if (!settings.state_dir.empty() && found_in(kept, is_file(kept))) return search;
    for (const std::string& library : installed_libraries()) {
        if (found_in(library, false)) break;
    }
    return search;
}

std::string keep_firmware(ByteView image, const std::string& state_dir) {
    std::string path = kept_path(state_dir);
    if (is_file(path) && ::access(path.c_str(), R_OK) == 0 &&
        std::ranges::equal(read_file(path, firmware_file_limit), image)) {
        return path;
    }
    if (::mkdir(state_dir.c_str(), 0755) != 0 && errno != EEXIST) fail_errno("cannot create {}", state_dir);
    write_file_atomically(path, image);
    // Root may be writing it, under any umask, for the service's user to read.
    if (::chmod(path.c_str(), 0644) != 0) fail_errno("cannot make {} readable", path);
    return path;
}

}  // namespace tpud::coral
