#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/bytes.hpp"

/// Finding, checking and keeping the stick's firmware, which is Google's and so is not shipped with tpud.
/// Everything here may wait for a disk.
namespace tpud::coral {

/// Of apex_latest_single_ep.bin, which every release of libedgetpu holds.
inline constexpr std::string_view stock_firmware_sha256 =
    "3b07311b174b81fd14fd2c887f40d646c0ebf2f140cc5ee5cf8befa0f3e3dc7f";

inline constexpr std::string_view where_to_get_firmware =
    "download driver/usb/apex_latest_single_ep.bin from github.com/google-coral/libedgetpu, or copy libedgetpu.so.1 "
    "out of a container that has it (docker cp -L), then run 'tpuctl firmware import FILE'";

/// Far more than any build of libedgetpu, even with debugging symbols.
inline constexpr std::size_t firmware_file_limit = 256 * MiB;

/// The SHA-256 of the one image that is accepted.
struct FirmwareHash {
    /// In lower case.
    std::string hex{stock_firmware_sha256};
};

/// For flags and the configuration file. Throws unless `text` is 64 hexadecimal digits.
void read_value(std::string_view text, FirmwareHash& hash);

struct FirmwareSettings {
    /// An image or a library to look in first. May be empty.
    std::string file;
    FirmwareHash sha256;
    /// Where a copy is kept. May be empty.
    std::string state_dir;
};

/// The image in a file that is either the image itself or a library that holds it. Throws if there is none, saying
/// what the file seems to be instead.
Bytes extract_firmware(ByteView file, const FirmwareHash& hash);

struct FirmwareSearch {
    /// Empty if it was not found.
    Bytes image;
    /// The file that it came from.
    std::string source;
    /// What is wrong with the configured file or the kept copy.
    std::vector<std::string> problems;

    /// For a search that found nothing.
    std::string describe_failure() const;
};

/// Looks in the configured file, the state folder, and then every libedgetpu that is installed.
FirmwareSearch find_firmware(const FirmwareSettings& settings);

/// Saves an image in the state folder, and returns its path.
std::string keep_firmware(ByteView image, const std::string& state_dir);

}  // namespace tpud::coral
