#include "tests/emulator/device/bootloader.hpp"

namespace tpud::emulator {
namespace {

constexpr std::size_t block_size = 256;
constexpr std::size_t memory_size = 32 * KiB;

}  // namespace

Bootloader Bootloader::halfway() {
    Bootloader bootloader;
    for (unsigned block = 0; block < 21; ++block) {
        bootloader.download(block, Bytes(block_size));
        bootloader.status();
    }
    return bootloader;
}

Bytes Bootloader::serve(const Setup& setup, ByteView data) {
    const auto request = static_cast<DfuRequest>(setup.request);
    const bool reads =
        request == DfuRequest::Upload || request == DfuRequest::GetStatus || request == DfuRequest::GetState;
    rule(request <= DfuRequest::Abort && setup.to_interface() && setup.index == 0 && setup.is_in() == reads,
         "class request {} of type {:#04x} with index {} is not a DFU request", setup.request, setup.request_type,
         setup.index);
    switch (request) {
    case DfuRequest::Download: download(setup.value, data); break;
    case DfuRequest::Upload: return upload(setup.value, setup.length);
    case DfuRequest::GetStatus: return status();
    case DfuRequest::GetState: return {static_cast<std::uint8_t>(state_)};
    case DfuRequest::ClearStatus:
    case DfuRequest::Abort: state_ = State::Idle; break;
    case DfuRequest::Detach: break;
    }
    return {};
}

void Bootloader::download(unsigned block, ByteView data) {
    if (state_ == State::Idle) *this = {};
    rule(state_ == State::Idle || state_ == State::DownloadIdle,
         "firmware block {} came in DFU state {}: a status request must follow each block", block,
         static_cast<int>(state_));
    rule(block == next_block_, "firmware block {} is out of order: block {} was due", block, next_block_);
    rule(data.size() <= block_size, "firmware block {} has {} bytes, over {}", block, data.size(), block_size);
    rule(image_.size() + data.size() <= memory_size, "the firmware is larger than {} bytes", memory_size);
    image_.insert(image_.end(), data.begin(), data.end());
    ++next_block_;
    complete_ = data.empty();
    state_ = complete_ ? State::ManifestSync : State::DownloadSync;
}

Bytes Bootloader::upload(unsigned block, std::size_t length) {
    if (state_ == State::Idle) next_block_ = 0;
    rule(state_ == State::Idle || state_ == State::UploadIdle, "an upload came in the middle of a download");
    rule(block == next_block_, "upload block {} is out of order: block {} was due", block, next_block_);
    rule(length <= block_size, "an upload asks for {} bytes, over {}", length, block_size);
    ++next_block_;
    Bytes bytes;
    for (std::size_t at = block * block_size; at < memory_size && bytes.size() < length; ++at) {
        bytes.push_back(at < image_.size() ? image_[at] : 0);
    }
    state_ = bytes.size() < length ? State::Idle : State::UploadIdle;
    return bytes;
}

Bytes Bootloader::status() {
    if (state_ == State::DownloadSync) state_ = State::DownloadIdle;
    if (state_ == State::ManifestSync) state_ = State::Idle;
    const std::uint8_t poll_ms = state_ == State::DownloadIdle ? 1 : 0;
    return {0, poll_ms, 0, 0, static_cast<std::uint8_t>(state_), 0};
}

}  // namespace tpud::emulator
