#include "tests/emulator/rigs/usbfs_port.hpp"

#include <algorithm>

#include "lib/base/file.hpp"
#include "lib/base/text.hpp"

namespace tpud::emulator {
namespace {

/// Digits, with single dots between them.
bool is_chain(const std::string& text) {
    const std::string padded = '.' + text + '.';
    return text.find_first_not_of(".0123456789") == std::string::npos && padded.find("..") == std::string::npos;
}

bool leads_through(const std::string& chain, const std::string& port) { return (chain + '.').starts_with(port + '.'); }

}  // namespace

UsbfsPort::UsbfsPort(Stick& stick, std::size_t number, Sysfs& sysfs, const std::deque<UsbfsPort>& neighbours,
                     std::function<void(const std::string&)> serve_node)
    : stick_(stick),
      sysfs_(sysfs),
      neighbours_(neighbours),
      serve_node_(std::move(serve_node)),
      number_(number),
      chain_(std::to_string(number_ + 1)) {
    stick.connect(*this);
}

void UsbfsPort::attach() {
    address_ = sysfs_.assign(chain_, stick_.speed());
    terminal_.emplace();
    serve_node_(address_.node());
    sysfs_.link_refusals(address_, number_);
    sysfs_.set_node(address_, terminal_->path(), access_);
    sysfs_.add(address_, stick_.descriptors());
}

void UsbfsPort::detach() {
    for (PortUser* user : std::exchange(users_, {})) user->disconnect();
    holder_ = nullptr;
    held_by_stranger_ = false;
    sysfs_.remove(address_);
    terminal_.reset();
}

void UsbfsPort::open(PortUser& user) {
    users_.insert(&user);
    ++opens_;
    stick_.trace("open", {{"id", stick_.descriptors().id()}, {"speed", std::string(name_of(stick_.speed()))}});
}

void UsbfsPort::close(PortUser& user) {
    end_transfers(user, Outcome::Cancelled, false);
    if (holder_ == &user) set_holder(nullptr, false);
    users_.erase(&user);
    update_readiness();
    stick_.trace("close");
}

int UsbfsPort::claim(PortUser& user) {
    if (holder_ == &user) return 0;
    if (claimed()) return EBUSY;
    set_holder(&user, false);
    stick_.trace("claim", {{"interface", std::uint64_t{0}}});
    return 0;
}

int UsbfsPort::release(PortUser& user) {
    if (holder_ != &user) return EINVAL;
    end_transfers(user, Outcome::Gone, true);
    set_holder(nullptr, false);
    stick_.trace("release", {{"interface", std::uint64_t{0}}});
    return 0;
}

void UsbfsPort::set_holder(PortUser* user, bool stranger) {
    holder_ = user;
    held_by_stranger_ = stranger;
    sysfs_.set_claimed(address_, claimed());
}

// The newest go first, so that none starts because the one before it has ended.
void UsbfsPort::end_transfers(const PortUser& user, Outcome outcome, bool only_claimed) {
    for (const auto& [id, submitted] : std::vector(submitted_.rbegin(), submitted_.rend())) {
        if (submitted.user == &user && (submitted.needs_claim || !only_claimed)) stick_.cancel(id, outcome);
    }
}

int UsbfsPort::reset() { return follow_reset(stick_.reset()); }

// Linux lets anyone who can open the node reset it, and unbinds whoever held the interface.
int UsbfsPort::follow_reset(Stick::AfterReset result) {
    if (result == Stick::AfterReset::NewIdentity) stick_.reenumerate();
    if (result != Stick::AfterReset::Same) return ENODEV;
    set_holder(nullptr, false);
    return 0;
}

void UsbfsPort::submit(PortUser& user, Transfer transfer) {
    submitted_[transfer.id] = {&user, transfer.endpoint != endpoint::control};
    stick_.submit(std::move(transfer));
}

void UsbfsPort::finish(Transfer transfer, Outcome outcome) {
    PortUser* user = submitted_.extract(transfer.id).mapped().user;
    user->finish(std::move(transfer), outcome);
    update_readiness();
}

void UsbfsPort::update_readiness() { terminal_->set_ready(std::ranges::any_of(users_, &PortUser::can_reap)); }

void UsbfsPort::move_to(const std::string& chain) {
    if (!is_chain(chain)) fail(Status::InvalidArgument, "{} is not a chain of ports, such as 3 or 4.2", quote(chain));
    for (const UsbfsPort& other : neighbours_) {
        if (&other != this && (leads_through(chain, other.chain_) || leads_through(other.chain_, chain))) {
            fail(Status::FailedPrecondition, "port {} belongs to stick {}", other.chain_, other.number_);
        }
    }
    chain_ = chain;
}

void UsbfsPort::foreign(ForeignAct act) {
    if (!terminal_) fail(Status::FailedPrecondition, "the stick is not on the bus");
    if (act == ForeignAct::Take && follow_reset(stick_.reset_unseen()) != 0) {
        fail(Status::Unavailable, "the reset took the stick off the bus");
    }
    if (!holder_) return set_holder(nullptr, act != ForeignAct::Release);
    if (act == ForeignAct::Claim) fail(Status::FailedPrecondition, "the interface is already claimed");
}

void UsbfsPort::set_node_access(NodeAccess access) {
    access_ = access;
    if (terminal_) sysfs_.set_node(address_, terminal_->path(), access);
}

void UsbfsPort::fail_opens(std::size_t count) { write_file_atomically(sysfs_.refusals(number_), Bytes(count)); }

Fields UsbfsPort::status() const {
    return {{"name", address_.name()},
            {"node", address_.node()},
            {"claimed", claimed()},
            {"opens", opens_},
            {"handles", users_.size()}};
}

}  // namespace tpud::emulator
