#include "drivers/coral/firmware_store.hpp"

#include "hal/fault.hpp"
#include "lib/runtime/log.hpp"

namespace tpud::coral {

std::shared_ptr<const Bytes> FirmwareStore::find() {
    const std::scoped_lock disk(disk_mutex_);
    if (image_) return image_;

    FirmwareSearch search = find_firmware(settings_);
    for (const std::string& problem : search.problems) log::warning("firmware: {}", problem);
    if (!search.image.empty()) {
        log::debug("firmware: using {}", search.source);
        try {
            // The library that it came from may be removed one day.
            if (!settings_.state_dir.empty()) keep_firmware(search.image, settings_.state_dir);
        } catch (const Error& error) {
            log::warning("firmware: no copy was kept: {}", error.message());
        }
    }

    const std::scoped_lock lock(mutex_);
    why_missing_ = search.describe_failure();
    if (!search.image.empty()) image_ = std::make_shared<const Bytes>(std::move(search.image));
    return image_;
}

std::shared_ptr<const Bytes> FirmwareStore::require() {
    if (auto image = find()) return image;
    const std::scoped_lock lock(mutex_);
    throw hal::fault(hal::Cause::FirmwareMissing, why_missing_, std::string(where_to_get_firmware));
}

void FirmwareStore::import(ByteView file) {
    auto image = std::make_shared<const Bytes>(extract_firmware(file, settings_.sha256));
    const std::scoped_lock disk(disk_mutex_);
    if (!settings_.state_dir.empty()) keep_firmware(*image, settings_.state_dir);
    const std::scoped_lock lock(mutex_);
    image_ = std::move(image);
}

std::optional<hal::Concern> FirmwareStore::concern() const {
    const std::scoped_lock lock(mutex_);
    if (image_ || why_missing_.empty()) return std::nullopt;
    return hal::Concern{
        .severity = hal::Health::Warn,
        .reason = std::string(name_of(hal::Cause::FirmwareMissing)),
        .message = why_missing_,
        .hint = std::string(where_to_get_firmware),
    };
}

}  // namespace tpud::coral
