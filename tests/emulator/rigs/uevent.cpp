#include "tests/emulator/rigs/uevent.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "lib/base/text.hpp"
#include "tests/emulator/unix_socket.hpp"

namespace tpud::emulator {
namespace {

/// libudev's socket filter compares the hashes, and drops the messages that its program has not asked for.
struct MonitorHeader {
    std::array<char, 8> prefix{"libudev"};
    std::uint32_t magic = htonl(0xfeedcafe);
    std::uint32_t header_size = sizeof(MonitorHeader);
    std::uint32_t properties_offset = sizeof(MonitorHeader);
    std::uint32_t properties_size = 0;
    std::uint32_t subsystem_hash = 0;
    std::uint32_t devtype_hash = 0;
    std::array<std::uint32_t, 2> tag_filter{};
};

std::uint32_t murmur_hash2(std::string_view text) {
    constexpr std::uint32_t factor = 0x5bd1e995;
    auto hash = static_cast<std::uint32_t>(text.size());
    for (; text.size() >= 4; text.remove_prefix(4)) {
        std::uint32_t word = 0;
        std::memcpy(&word, text.data(), 4);
        word *= factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    for (std::size_t i = 0; i < text.size(); ++i) hash ^= std::uint32_t{bytes_of(text)[i]} << (8 * i);
    if (!text.empty()) hash *= factor;
    hash = (hash ^ hash >> 13) * factor;
    return hash ^ hash >> 15;
}

std::uint32_t hash_of(const std::vector<std::string>& properties, std::string_view key) {
    for (const std::string_view property : properties) {
        if (property.starts_with(key)) return htonl(murmur_hash2(property.substr(key.size())));
    }
    return 0;
}

}  // namespace

Bytes udev_message(const std::vector<std::string>& properties) {
    const std::string body = join(properties, std::string_view("\0", 1)) + '\0';
    const MonitorHeader header{.properties_size = static_cast<std::uint32_t>(body.size()),
                               .subsystem_hash = hash_of(properties, "SUBSYSTEM="),
                               .devtype_hash = hash_of(properties, "DEVTYPE=")};
    Bytes message(sizeof header + body.size());
    std::memcpy(message.data(), &header, sizeof header);
    std::memcpy(message.data() + sizeof header, body.data(), body.size());
    return message;
}

void send_to_monitor(const std::string& socket, ByteView message) {
    const UniqueFd sender(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const timeval patience{.tv_sec = 2};
    ::setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    const sockaddr_un address = unix_address(socket);
    // A failure means that the monitor has closed, or has stopped reading.
    ::sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
             sizeof address);
}

}  // namespace tpud::emulator
