#pragma once

#include "tests/emulator/device/usb.hpp"

namespace tpud::emulator {

enum class DfuRequest { Detach, Download, Upload, GetStatus, ClearStatus, GetState, Abort };
constexpr auto names_of(DfuRequest) {
    return names("dfu_detach", "dfu_download", "dfu_upload", "dfu_get_status", "dfu_clear_status", "dfu_get_state",
                 "dfu_abort");
}

/// The DFU 1.1 bootloader that a stick runs after power-up.
class Bootloader {
public:
    /// As a host leaves it that died in the middle of a download.
    static Bootloader halfway();

    /// Serves a class request, and returns the reply.
    Bytes serve(const Setup& setup, ByteView data);

    /// Whether a whole image has arrived, so that a port reset starts it.
    bool complete() const { return complete_; }
    ByteView image() const { return image_; }

private:
    enum class State : std::uint8_t { Idle = 2, DownloadSync = 3, DownloadIdle = 5, ManifestSync = 6, UploadIdle = 9 };

    void download(unsigned block, ByteView data);
    Bytes upload(unsigned block, std::size_t length);
    Bytes status();

    State state_ = State::Idle;
    unsigned next_block_ = 0;
    Bytes image_;
    bool complete_ = false;
};

}  // namespace tpud::emulator
