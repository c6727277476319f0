#include <png.h>

#include <cstring>

#include "cli/image/c_errors.hpp"
#include "cli/image/decode.hpp"

namespace tpud::image {
namespace {

/// libpng's simplified interface would apply gamma, which the tools that train models do not.
class PngReader {
public:
    explicit PngReader(ByteView file) : unread_(file) {}
    PngReader(const PngReader&) = delete;
    PngReader& operator=(const PngReader&) = delete;
    ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

    Decoded read() {
        int passes = 0;
        errors_.guard([&] {
            png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &errors_, on_error, on_warning);
            info_ = png_create_info_struct(png_);
            if (info_ == nullptr) errors_.raise("out of memory");
            png_set_read_fn(png_, this, on_read);
            png_read_info(png_, info_);
            png_set_expand(png_);
            png_set_scale_16(png_);
            png_set_strip_alpha(png_);
            png_set_gray_to_rgb(png_);
            passes = png_set_interlace_handling(png_);
            png_read_update_info(png_, info_);
        });

        Image image({png_get_image_width(png_, info_), png_get_image_height(png_, info_)});
        errors_.guard([&] {
            for (int pass = 0; pass < passes; ++pass) {
                for (std::size_t y = 0; y < image.size().height; ++y) png_read_row(png_, image.row(y), nullptr);
            }
            png_read_end(png_, info_);
        });

        png_uint_32 size = 0;
        png_bytep exif = nullptr;
        const bool has_exif = png_get_eXIf_1(png_, info_, &size, &exif) != 0;
        return {std::move(image), has_exif ? Orientation::from_exif({exif, size}) : Orientation()};
    }

private:
    static void on_error(png_structp png, const char* message) {
        static_cast<CErrors*>(png_get_error_ptr(png))->raise(message);
    }

    /// They are about colour profiles and the like, never about pixels.
    static void on_warning(png_structp /*png*/, const char* /*message*/) {}

    static void on_read(png_structp png, png_bytep to, std::size_t size) {
        ByteView& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
        if (size > unread.size()) png_error(png, "it is truncated");
        std::memcpy(to, unread.data(), size);
        unread = unread.subspan(size);
    }

    CErrors errors_{"PNG"};
    ByteView unread_;
    png_structp png_ = nullptr;
    png_infop info_ = nullptr;
};

}  // namespace

Decoded decode_png(ByteView file) { return PngReader(file).read(); }

}  // namespace tpud::image
