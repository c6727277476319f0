#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "hal/types.hpp"
#include "lib/coral/firmware.hpp"

namespace tpud::coral {

/// The firmware image that all sticks get. Thread-safe. Only concern() never waits for a disk.
class FirmwareStore {
public:
    explicit FirmwareStore(FirmwareSettings settings) : settings_(std::move(settings)) {}

    /// Searches unless the image is at hand, and keeps a copy of what it finds. Null if there is none.
    std::shared_ptr<const Bytes> find();

    /// As find(), but throws the fault `FirmwareMissing`.
    std::shared_ptr<const Bytes> require();

    /// Takes the image or a library that holds it.
    void import(ByteView file);

    /// Why the last search failed, if it did.
    std::optional<hal::Concern> concern() const;

private:
    const FirmwareSettings settings_;
    /// Held while using the disk, so that sticks which start together search and save once.
    std::mutex disk_mutex_;

    /// Changing these takes both mutexes, and reading them either.
    mutable std::mutex mutex_;
    std::shared_ptr<const Bytes> image_;
    std::string why_missing_;
};

}  // namespace tpud::coral
