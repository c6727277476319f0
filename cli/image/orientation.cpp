#include "cli/image/orientation.hpp"

#include <libexif/exif-data.h>

#include <cstring>
#include <string>

#include "lib/base/c_ptr.hpp"

namespace tpud::image {

Orientation Orientation::from_exif(ByteView tiff) {
    const std::string block = std::string(exif_prefix).append(text_of(tiff));
    const CPtr<ExifData, exif_data_unref> exif(
        exif_data_new_from_data(bytes_of(block).data(), static_cast<unsigned>(block.size())));
    const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;

    Orientation orientation;
    if (entry != nullptr && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort)) {
        const int code = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
        if (code >= 1 && code <= 8) orientation.code_ = code;
    }
    return orientation;
}

Image Orientation::turn_upright(Image stored) const {
    if (code_ == 1) return stored;
    const bool mirror_columns = code_ == 2 || code_ == 3 || code_ == 7 || code_ == 8;
    const bool mirror_rows = code_ == 3 || code_ == 4 || code_ == 6 || code_ == 7;
    const auto [width, height] = stored.size();

    Image upright(as_stored(stored.size()));
    for (std::size_t y = 0; y < height; ++y) {
        for (std::size_t x = 0; x < width; ++x) {
            std::size_t column = mirror_columns ? width - 1 - x : x;
            std::size_t row = mirror_rows ? height - 1 - y : y;
            if (transposed()) std::swap(column, row);
            std::memcpy(upright.row(row) + column * Image::channels, stored.row(y) + x * Image::channels,
                        Image::channels);
        }
    }
    return upright;
}

}  // namespace tpud::image
