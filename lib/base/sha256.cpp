#include "lib/base/sha256.hpp"

#include <nettle/base16.h>
#include <nettle/sha2.h>

namespace tpud {

Digest sha256(ByteView bytes) {
    sha256_ctx context{};
    sha256_init(&context);
    sha256_update(&context, bytes.size(), bytes.data());
    Digest digest{};
    sha256_digest(&context, digest.size(), digest.data());
    return digest;
}

std::string to_hex(ByteView bytes) {
    std::string text(BASE16_ENCODE_LENGTH(bytes.size()), '\0');
    base16_encode_update(text.data(), bytes.size(), bytes.data());
    return text;
}

}  // namespace tpud
