#include <cstdio>
// libjpeg's headers include nothing that they need, so they stay in this order.
#include <jpeglib.h>
// After jpeglib.h.
#include <jerror.h>

#include "cli/image/c_errors.hpp"
#include "cli/image/decode.hpp"

namespace tpud::image {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
/// Encoders write about ten. Each costs a pass over the image, however short it is.
constexpr int max_scans = 100;
/// A progressive file's coefficients are all held at once.
constexpr long max_decoder_bytes = 512 * MiB;

/// libjpeg-turbo supplies the standard Huffman tables that Motion JPEG frames leave out.
class JpegReader {
public:
    JpegReader() {
        jpeg_.err = jpeg_std_error(&error_manager_);
        jpeg_.client_data = this;
        error_manager_.error_exit = on_error;
        error_manager_.emit_message = on_message;
        progress_.progress_monitor = on_progress;
    }
    JpegReader(const JpegReader&) = delete;
    JpegReader& operator=(const JpegReader&) = delete;
    ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

    Decoded read(ByteView file, Size wanted) {
        errors_.guard([&] {
            jpeg_create_decompress(&jpeg_);
            jpeg_.progress = &progress_;
            jpeg_.mem->max_memory_to_use = max_decoder_bytes;
            jpeg_mem_src(&jpeg_, file.data(), file.size());
            jpeg_save_markers(&jpeg_, exif_marker, 0xffff);
            jpeg_read_header(&jpeg_, TRUE);
        });
        const Orientation orientation = find_orientation();
        const bool inks = jpeg_.jpeg_color_space == JCS_CMYK || jpeg_.jpeg_color_space == JCS_YCCK;
        jpeg_.out_color_space = inks ? JCS_CMYK : JCS_RGB;
        jpeg_.scale_denom = reduction_for(orientation.as_stored(wanted));
        errors_.guard([&] { jpeg_calc_output_dimensions(&jpeg_); });

        Image image({jpeg_.output_width, jpeg_.output_height});
        Bytes ink_row(inks ? 4 * image.size().width : 0);
        errors_.guard([&] {
            jpeg_start_decompress(&jpeg_);
            for (std::size_t y = 0; y < image.size().height; ++y) {
                JSAMPROW row = inks ? ink_row.data() : image.row(y);
                jpeg_read_scanlines(&jpeg_, &row, 1);
                if (inks) inks_to_rgb(ink_row, image.row(y));
            }
        });
        return {std::move(image), orientation};
    }

private:
    static JpegReader& of(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

    static void on_error(j_common_ptr jpeg) {
        if (jpeg->err->msg_code == JERR_NO_BACKING_STORE) of(jpeg).errors_.raise("it needs over 512 MiB, the limit");
        std::array<char, JMSG_LENGTH_MAX> message{};
        jpeg->err->format_message(jpeg, message.data());
        of(jpeg).errors_.raise(message.data());
    }

    /// libjpeg only warns when it makes up pixels. Other warnings are for quirks that webcams have in every frame,
    /// such as stray bytes before a marker, or no marker at the end.
    static void on_message(j_common_ptr jpeg, int /*level*/) {
        JpegReader& reader = of(jpeg);
        const int code = jpeg->err->msg_code;
        const bool whole_without_end = reader.jpeg_.output_scan_number > 0 && reader.jpeg_.progressive_mode == FALSE;
        if (code == JWRN_HIT_MARKER || (code == JWRN_JPEG_EOF && !whole_without_end)) {
            reader.errors_.raise("it is truncated or damaged");
        }
        if (code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) on_error(jpeg);
    }

    static void on_progress(j_common_ptr jpeg) {
        if (of(jpeg).jpeg_.input_scan_number > max_scans) of(jpeg).errors_.raise("it has over 100 scans, the limit");
    }

    Orientation find_orientation() const {
        for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
            const ByteView data(marker->data, marker->data_length);
            if (text_of(data).starts_with(exif_prefix)) return Orientation::from_exif(data.subspan(exif_prefix.size()));
        }
        return {};
    }

    /// The inverse transform can give a half, a quarter or an eighth of the size, for much less work.
    unsigned reduction_for(Size wanted) const {
        unsigned reduction = 8;
        while (reduction > 1 &&
               (jpeg_.image_width / reduction < wanted.width || jpeg_.image_height / reduction < wanted.height)) {
            reduction /= 2;
        }
        return reduction;
    }

    /// Adobe's programs, and all that copy them, store each ink inverted.
    void inks_to_rgb(ByteView inks, std::uint8_t* rgb) const {
        const int invert = jpeg_.saw_Adobe_marker == TRUE ? 0 : 255;
        for (std::size_t at = 0; at < inks.size(); at += 4) {
            for (std::size_t ink = 0; ink < Image::channels; ++ink) {
                *rgb++ = static_cast<std::uint8_t>(((inks[at + ink] ^ invert) * (inks[at + 3] ^ invert) + 127) / 255);
            }
        }
    }

    CErrors errors_{"JPEG"};
    jpeg_error_mgr error_manager_{};
    jpeg_progress_mgr progress_{};
    jpeg_decompress_struct jpeg_{};
};

}  // namespace

Decoded decode_jpeg(ByteView file, Size wanted) { return JpegReader().read(file, wanted); }

}  // namespace tpud::image
