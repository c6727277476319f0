#include "lib/base/base64.hpp"

#include <nettle/base64.h>

#include "lib/base/error.hpp"

namespace tpud {

std::string to_base64(ByteView bytes) {
    std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
    base64_encode_raw(text.data(), bytes.size(), bytes.data());
    return text;
}

Bytes from_base64(std::string_view text) {
    Bytes bytes(BASE64_DECODE_LENGTH(text.size()));
    base64_decode_ctx context{};
    base64_decode_init(&context);
    std::size_t size = 0;
    if (base64_decode_update(&context, &size, bytes.data(), text.size(), text.data()) == 0 ||
        base64_decode_final(&context) == 0) {
        fail(Status::InvalidArgument, "not valid base64 (the standard alphabet, with padding)");
    }
    bytes.resize(size);
    return bytes;
}

}  // namespace tpud
