#include "lib/recording/record_file.hpp"

#include <fcntl.h>
#include <isa-l/crc.h>

#include <bit>
#include <cstring>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"

namespace tpud::recording {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t largest_record = 256 * MiB;
constexpr std::size_t most_unwritten = 256 * KiB;

template <typename T>
std::string_view raw(const T& number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// CRC-32C, masked as TFRecord does.
std::uint32_t checksum(std::string_view bytes) {
    // ISA-L only reads the buffer, whatever its signature says.
    auto* data = const_cast<std::uint8_t*>(bytes_of(bytes).data());
    return std::rotr(~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U), 15) + 0xa282'ead8;
}

}  // namespace

Stream open_stream(const std::string& path, const OnDamage& on_damage) {
    Stream stream(std::fopen(path.c_str(), "rbe"));
    if (!stream) on_damage(fmt::format("cannot open {}: {}", path, std::strerror(errno)));
    return stream;
}

GrowingFile::GrowingFile(std::string path, std::string trailer)
    : path_(std::move(path)),
      trailer_(std::move(trailer)),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (!file_) fail_errno("cannot create {}", path_);
}

void GrowingFile::append(std::string_view bytes) {
    unwritten_ += bytes;
    if (unwritten_.size() >= most_unwritten) flush();
}

void GrowingFile::flush() {
    if (unwritten_.empty()) return;
    const std::string bytes = std::exchange(unwritten_, {}) + trailer_;
    try {
        write_at_end(bytes);
    } catch (const Error&) {
        // The disk may have filled up halfway, but the old trailer still has its room.
        if (::ftruncate(file_.get(), end_ + std::ssize(trailer_)) == 0) write_at_end(trailer_);
        throw;
    }
    end_ += std::ssize(bytes) - std::ssize(trailer_);
}

void GrowingFile::write_at_end(std::string_view bytes) const {
    if (::lseek(file_.get(), end_, SEEK_SET) < 0) fail_errno("cannot write {}", path_);
    write_all(file_.get(), path_, bytes_of(bytes));
}

std::string frame_record(std::string_view payload) {
    const std::uint64_t length = payload.size();
    return fmt::format("{}{}{}{}", raw(length), raw(checksum(raw(length))), payload, raw(checksum(payload)));
}

RecordReader::RecordReader(std::string path, OnDamage on_damage)
    : path_(std::move(path)), on_damage_(std::move(on_damage)), stream_(open_stream(path_, on_damage_)) {}

std::optional<std::string> RecordReader::next() {
    while (stream_) {
        const int first = std::fgetc(stream_.get());
        if (std::feof(stream_.get()) != 0) break;
        static_cast<void>(std::ungetc(first, stream_.get()));
        ++records_;

        std::uint64_t length = 0;
        std::uint32_t sum = 0;
        if (!read(&length, sizeof length) || !read(&sum, sizeof sum)) break;
        if (sum != checksum(raw(length)) || length > largest_record) {
            give_up("has a damaged length, so the rest of the file is lost");
            break;
        }
        std::string payload(length, '\0');
        if (!read(payload.data(), length) || !read(&sum, sizeof sum)) break;
        if (sum == checksum(payload)) return payload;
        complain("is damaged: its checksum is wrong");
    }
    return std::nullopt;
}

void RecordReader::complain(std::string_view problem) const {
    on_damage_(fmt::format("{}: record {} {}", path_, records_, problem));
}

bool RecordReader::read(void* into, std::size_t size) {
    if (std::fread(into, 1, size, stream_.get()) == size) return true;
    give_up(std::feof(stream_.get()) != 0 ? "is truncated" : fmt::format("is unreadable: {}", std::strerror(errno)));
    return false;
}

void RecordReader::give_up(std::string_view problem) {
    complain(problem);
    stream_.reset();
}

}  // namespace tpud::recording
