#pragma once

#include "tests/emulator/rigs/sysfs.hpp"
#include "tests/emulator/rigs/terminal.hpp"

namespace tpud::emulator {

/// One open descriptor of a node, as its port sees it.
class PortUser {
public:
    virtual ~PortUser() = default;
    virtual void finish(Transfer transfer, Outcome outcome) = 0;
    virtual bool can_reap() const = 0;
    /// The device has gone, and the port must not be used again.
    virtual void disconnect() = 0;
};

/// The kernel's record of one stick: where it is, who has it open, and who holds its interface.
///
/// Calls that return an int give 0 or an errno.
class UsbfsPort final : public Port, public KernelControls {
public:
    /// `serve_node` routes the ioctls on a node to the rig. `neighbours` are all of the rig's ports.
    UsbfsPort(Stick& stick, std::size_t number, Sysfs& sysfs, const std::deque<UsbfsPort>& neighbours,
              std::function<void(const std::string&)> serve_node);

    Stick& stick() { return stick_; }
    const Address& address() const { return address_; }
    bool has_node(std::string_view node) const { return terminal_ && address_.node() == node; }

    void open(PortUser& user);
    void close(PortUser& user);
    int claim(PortUser& user);
    int release(PortUser& user);
    bool claimed() const { return holder_ || held_by_stranger_; }
    int reset();

    std::uint64_t next_id() { return ++last_id_; }
    /// The transfer may finish before this returns.
    void submit(PortUser& user, Transfer transfer);
    /// Must follow any change in what can be reaped.
    void update_readiness();

    void attach() override;
    void detach() override;
    void finish(Transfer transfer, Outcome outcome) override;

    void move_to(const std::string& chain) override;
    void foreign(ForeignAct act) override;
    void set_node_access(NodeAccess access) override;
    void fail_opens(std::size_t count) override;
    Fields status() const override;

private:
    struct Submitted {
        PortUser* user;
        bool needs_claim;
    };

    void end_transfers(const PortUser& user, Outcome outcome, bool only_claimed);
    void set_holder(PortUser* user, bool stranger);
    int follow_reset(Stick::AfterReset result);

    Stick& stick_;
    Sysfs& sysfs_;
    const std::deque<UsbfsPort>& neighbours_;
    std::function<void(const std::string&)> serve_node_;
    std::size_t number_;
    std::string chain_;
    NodeAccess access_ = NodeAccess::Present;

    Address address_;
    /// Present while the stick is attached.
    std::optional<Terminal> terminal_;
    std::set<PortUser*> users_;
    PortUser* holder_ = nullptr;
    bool held_by_stranger_ = false;
    std::map<std::uint64_t, Submitted> submitted_;
    std::uint64_t last_id_ = 0;
    std::uint64_t opens_ = 0;
};

}  // namespace tpud::emulator
