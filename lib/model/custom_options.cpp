#include "lib/model/custom_options.hpp"

#include <flatbuffers/flexbuffers.h>

#include <bit>
#include <cstring>
#include <optional>

#include "lib/base/error.hpp"

namespace tpud::model {
namespace {

constexpr std::string_view package_key = "4";
constexpr std::string_view further_packages_key = "7";

[[noreturn]] void damaged() {
    fail(Status::InvalidArgument, "the Edge TPU operator's custom options are truncated or damaged");
}

/// A string, vector or map.
struct Sequence {
    flexbuffers::Type type;
    std::size_t start;
    std::size_t width;
    std::size_t count;
};

/// Looks up a key in a FlexBuffer map, checking each read. The library's own reader relies on a verifier that takes
/// quadratic time on crafted input, and that does not compare a map's keys with its values.
class Options {
public:
    explicit Options(ByteView bytes) : bytes_(bytes) {
        if (!looks_like_custom_options(bytes)) damaged();
        const std::size_t type_at = bytes.size() - 2;
        map_ = sequence(before(type_at, bytes.back()), bytes.back(), bytes[type_at]);
        part(map_.start, map_.count * (map_.width + 1));

        const std::size_t keys_slot = before(map_.start, 3 * map_.width);
        keys_ = follow(keys_slot, map_.width);
        key_width_ = number(keys_slot + map_.width, map_.width);
    }

    /// Keys are one character long.
    std::optional<Sequence> find(std::string_view key) const {
        for (std::size_t i = 0; i < map_.count; ++i) {
            const ByteView name = part(follow(keys_ + i * key_width_, key_width_), 2);
            if (text_of(name.first(1)) != key || name[1] != 0) continue;
            return sequence(map_.start + i * map_.width, map_.width, bytes_[map_.start + map_.count * map_.width + i]);
        }
        return std::nullopt;
    }

    ByteView part(std::size_t start, std::size_t size) const {
        if (start > bytes_.size() || size > bytes_.size() - start) damaged();
        return bytes_.subspan(start, size);
    }

private:
    static std::size_t before(std::size_t position, std::size_t distance) {
        if (distance > position) damaged();
        return position - distance;
    }

    std::size_t number(std::size_t position, std::size_t width) const {
        std::uint64_t value = 0;
        if (!std::has_single_bit(width) || width > sizeof(value)) damaged();
        std::memcpy(&value, part(position, width).data(), width);
        if (value > bytes_.size()) damaged();
        return value;
    }

    std::size_t follow(std::size_t slot, std::size_t width) const { return before(slot, number(slot, width)); }

    Sequence sequence(std::size_t slot, std::size_t slot_width, std::uint8_t packed_type) const {
        const auto type = static_cast<flexbuffers::Type>(packed_type >> 2);
        if (flexbuffers::IsInline(type)) return {type, slot, slot_width, 0};
        const std::size_t width = std::size_t{1} << (packed_type & 3);
        const std::size_t start = follow(slot, slot_width);
        return {type, start, width, number(before(start, width), width)};
    }

    ByteView bytes_;
    Sequence map_{};
    std::size_t keys_ = 0;
    std::size_t key_width_ = 0;
};

}  // namespace

bool looks_like_custom_options(ByteView bytes) {
    return bytes.size() >= 3 && std::has_single_bit(bytes.back()) && bytes.back() <= 8 &&
           bytes[bytes.size() - 2] >> 2 == flexbuffers::FBT_MAP;
}

ByteView package_in(ByteView custom_options) {
    const Options options(custom_options);
    if (const auto further = options.find(further_packages_key); further && further->count > 0) {
        fail(Status::Unimplemented, "the model holds packages for {} kinds of chip: compile it for one",
             further->count + 1);
    }
    const auto package = options.find(package_key);
    if (!package || (package->type != flexbuffers::FBT_STRING && package->type != flexbuffers::FBT_BLOB)) {
        fail(Status::InvalidArgument, "the Edge TPU operator's custom options hold no compiled package");
    }
    return options.part(package->start, package->count);
}

}  // namespace tpud::model
