#pragma once

#include <umockdev.h>

#include "lib/base/c_ptr.hpp"
#include "tests/emulator/rigs/usbfs_port.hpp"

namespace tpud::emulator {

template <typename T>
using Ref = CPtr<T, g_object_unref>;

/// One open descriptor of a node, answering ioctls as Linux's usbfs does. It lives on umockdev's thread.
class UsbfsHandle final : public PortUser {
public:
    /// `port` is null for a device that has just gone. All handles charge their transfers to one `memory_in_use`.
    UsbfsHandle(Lab& lab, UMockdevIoctlClient* client, UsbfsPort* port, std::size_t& memory_in_use);
    ~UsbfsHandle() override;

    /// These two take the lab's lock themselves, once they have fetched the client's memory.
    void serve_ioctl();
    void serve_read();

    void finish(Transfer transfer, Outcome outcome) override;
    bool can_reap() const override { return !finished_.empty(); }
    void disconnect() override { port_ = nullptr; }

private:
    /// The argument of an ioctl, and the buffer that it points to.
    struct Argument {
        Ref<UMockdevIoctlData> block;
        Ref<UMockdevIoctlData> buffer;
    };

    struct Urb {
        Argument argument;
        Transfer transfer;
        Outcome outcome = Outcome::Done;
    };

    /// A USBDEVFS_CONTROL call, which is answered when its transfer ends.
    struct BlockedCall {
        Ref<UMockdevIoctlClient> client;
        Ref<UMockdevIoctlData> buffer;
        std::uint64_t id;
    };

    std::optional<Argument> fetch(unsigned long request) const;
    /// These return the result of the call, or a negated errno.
    long dispatch(unsigned long request, Argument argument);
    long submit(Argument argument);
    long discard(unsigned long address);
    long reap(UMockdevIoctlData& slot);
    long claim(unsigned interface);
    long admit(const Transfer& transfer);
    void start_blocking_control(Argument argument);
    void close();

    Lab& lab_;
    UMockdevIoctlClient* client_;
    UsbfsPort* port_;
    std::size_t& memory_in_use_;
    std::map<std::uint64_t, Argument> pending_;
    std::deque<Urb> finished_;
    std::optional<BlockedCall> blocked_;
    std::size_t read_offset_ = 0;
};

}  // namespace tpud::emulator
