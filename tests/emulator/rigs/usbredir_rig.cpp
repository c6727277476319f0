#include <sys/socket.h>
#include <usbredirparser.h>

#include <algorithm>

#include "lib/base/c_ptr.hpp"
#include "tests/emulator/rigs/rig.hpp"
#include "tests/emulator/unix_socket.hpp"

namespace tpud::emulator {
namespace {

/// The guest must have seen one device leave before the next arrives.
constexpr Duration settling_time = 300ms;
/// The id of the read that the rig keeps posted for notices. QEMU never uses it.
constexpr std::uint64_t notice_read = ~0ULL;

std::uint8_t redirected_status_of(Outcome outcome) {
    constexpr std::array<std::uint8_t, 6> statuses{usb_redir_success, usb_redir_stall,     usb_redir_babble,
                                                   usb_redir_ioerror, usb_redir_cancelled, usb_redir_ioerror};
    return statuses.at(static_cast<std::size_t>(outcome));
}

class UsbredirRig final : public Rig, Port {
public:
    UsbredirRig(EventLoop& loop, Lab& lab, const std::string& socket)
        : loop_(loop), lab_(lab), listener_(loop, socket, [this](UniqueFd peer) { accept(std::move(peer)); }) {}

    void add(Stick& stick) override {
        if (stick_) fail(Status::InvalidArgument, "--usbredir serves one stick");
        stick_ = &stick;
        stick.connect(*this);
    }

    KernelControls* kernel(std::size_t) override { return nullptr; }
    std::vector<std::string> environment() const override { return {}; }

private:
    /// Turns a member function into one of the parser's callbacks.
    template <auto Member>
    static constexpr auto callback =
        [](void* self, auto... arguments) { return (static_cast<UsbredirRig*>(self)->*Member)(arguments...); };

    void accept(UniqueFd peer) {
        if (parser_) return;
        peer_ = std::move(peer);
        parser_.reset(usbredirparser_create());
        usbredirparser& parser = *parser_;
        parser.priv = this;
        parser.log_func = callback<&UsbredirRig::log>;
        parser.read_func = callback<&UsbredirRig::read>;
        parser.write_func = callback<&UsbredirRig::write>;
        parser.hello_func = callback<&UsbredirRig::on_hello>;
        parser.device_disconnect_ack_func = callback<&UsbredirRig::on_disconnected>;
        parser.reset_func = callback<&UsbredirRig::on_reset>;
        parser.set_configuration_func = callback<&UsbredirRig::on_set_configuration>;
        parser.get_configuration_func = callback<&UsbredirRig::on_get_configuration>;
        parser.set_alt_setting_func = callback<&UsbredirRig::on_alt_setting<usb_redir_set_alt_setting_header>>;
        parser.get_alt_setting_func = callback<&UsbredirRig::on_alt_setting<usb_redir_get_alt_setting_header>>;
        parser.start_interrupt_receiving_func = callback<&UsbredirRig::on_start_notices>;
        parser.stop_interrupt_receiving_func = callback<&UsbredirRig::on_stop_notices>;
        parser.cancel_data_packet_func = callback<&UsbredirRig::on_cancel>;
        parser.control_packet_func = callback<&UsbredirRig::on_control>;
        parser.bulk_packet_func = callback<&UsbredirRig::on_bulk>;

        std::array<std::uint32_t, USB_REDIR_CAPS_SIZE> capabilities{};
        for (const int each :
             {usb_redir_cap_connect_device_version, usb_redir_cap_device_disconnect_ack,
              usb_redir_cap_ep_info_max_packet_size, usb_redir_cap_64bits_ids, usb_redir_cap_32bits_bulk_length}) {
            usbredirparser_caps_set_cap(capabilities.data(), each);
        }
        usbredirparser_init(&parser, "coral-emulator", capabilities.data(), capabilities.size(),
                            usbredirparser_fl_usb_host);
        readable_.emplace(loop_, peer_.get(), FdWatch::For::Readable, [this] { receive(); });
        writable_.emplace(loop_, peer_.get(), FdWatch::For::Writable, [this] { send(); });
        readable_->start();
        writable_->start();
    }

    void log(int level, const char* message) {
        if (level <= usbredirparser_warning) fmt::print(stderr, "coral-emulator: {}\n", message);
    }

    static int moved(ssize_t count) {
        if (count > 0) return static_cast<int>(count);
        return count < 0 && errno == EAGAIN ? 0 : -1;
    }
    int read(std::uint8_t* data, int size) { return moved(::recv(peer_.get(), data, size, MSG_DONTWAIT)); }
    int write(std::uint8_t* data, int size) {
        return moved(::send(peer_.get(), data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
    }

    void receive() {
        const auto held = lab_.lock();
        if (usbredirparser_do_read(parser_.get()) == usbredirparser_read_io_error) readable_->stop();
        send();
    }

    void send() {
        const bool open = usbredirparser_do_write(parser_.get()) == 0;
        writable_->set_active(open && usbredirparser_has_data_to_write(parser_.get()) > 0);
    }

    void attach() override {
        plugged_ = true;
        announce();
    }

    void detach() override {
        plugged_ = notices_wanted_ = false;
        if (!std::exchange(announced_, false)) return;
        guest_ready_ = false;
        usbredirparser_send_device_disconnect(parser_.get());
        send();
    }

    void on_hello(usb_redir_hello_header*) { become_ready(); }
    void on_disconnected() {
        lab_.after(settling_time, [this] { become_ready(); });
    }
    void become_ready() {
        guest_ready_ = true;
        announce();
    }

    void announce() {
        if (!plugged_ || !guest_ready_ || announced_) return;
        announced_ = true;
        describe();
        const Descriptors descriptors = stick_->descriptors();
        usb_redir_device_connect_header device{
            .speed = static_cast<std::uint8_t>(descriptors.speed == Speed::Super ? usb_redir_speed_super
                                                                                 : usb_redir_speed_high),
            .vendor_id = descriptors.vendor,
            .product_id = descriptors.product,
            .device_version_bcd = 0x0100};
        usbredirparser_send_device_connect(parser_.get(), &device);
        send();
    }

    void describe() {
        const Descriptors descriptors = stick_->descriptors();
        usb_redir_interface_info_header interfaces{
            1, {0}, {descriptors.interface_class}, {descriptors.interface_subclass}, {descriptors.interface_protocol}};
        usbredirparser_send_interface_info(parser_.get(), &interfaces);

        usb_redir_ep_info_header table{};
        std::ranges::fill(table.type, usb_redir_type_invalid);
        auto endpoints = descriptors.endpoints;
        for (const std::uint8_t address : {endpoint::control, endpoint::in}) {
            endpoints.push_back({address, EndpointInfo::Type::Control, 64, 0});
        }
        for (const auto& [address, type, packet_size, interval] : endpoints) {
            const unsigned slot = (address & endpoint::in) >> 3 | (address & 0x0f);
            table.type[slot] = static_cast<std::uint8_t>(type);
            table.interval[slot] = interval;
            table.max_packet_size[slot] = packet_size;
        }
        usbredirparser_send_ep_info(parser_.get(), &table);
    }

    // With new descriptors in place, the guest's kernel sees that the firmware has changed and enumerates again.
    void on_reset() {
        if (announced_ && stick_->reset() == Stick::AfterReset::NewIdentity) describe();
    }

    void on_set_configuration(std::uint64_t id, usb_redir_set_configuration_header* request) {
        configuration_ = request->configuration;
        on_get_configuration(id);
    }
    void on_get_configuration(std::uint64_t id) {
        usb_redir_configuration_status_header reply{usb_redir_success, configuration_};
        usbredirparser_send_configuration_status(parser_.get(), id, &reply);
    }
    template <typename Request>
    void on_alt_setting(std::uint64_t id, Request* request) {
        usb_redir_alt_setting_status_header reply{usb_redir_success, request->interface, 0};
        usbredirparser_send_alt_setting_status(parser_.get(), id, &reply);
    }

    void on_start_notices(std::uint64_t id, usb_redir_start_interrupt_receiving_header* request) {
        usb_redir_interrupt_receiving_status_header reply{usb_redir_success, request->endpoint};
        usbredirparser_send_interrupt_receiving_status(parser_.get(), id, &reply);
        notices_wanted_ = true;
        read_notice();
    }
    void on_stop_notices(std::uint64_t, usb_redir_stop_interrupt_receiving_header*) {
        notices_wanted_ = false;
        stick_->cancel(notice_read);
    }

    // usbredir pushes interrupt data to the guest, so the rig does the reading.
    void read_notice() {
        if (!notices_wanted_ || stick_->descriptors().endpoints.empty() || std::exchange(notice_posted_, true)) return;
        stick_->submit({.id = notice_read, .endpoint = endpoint::notices, .room = 4});
    }

    void on_cancel(std::uint64_t id) { stick_->cancel(id); }

    void on_control(std::uint64_t id, usb_redir_control_packet_header* header, std::uint8_t* data, int size) {
        stick_->submit({.id = id,
                        .setup = {header->requesttype, header->request, header->value, header->index, header->length},
                        .room = header->length,
                        .data = take(data, size)});
    }

    void on_bulk(std::uint64_t id, usb_redir_bulk_packet_header* header, std::uint8_t* data, int size) {
        const std::size_t room = std::size_t{header->length_high} << 16 | header->length;
        stick_->submit({.id = id, .endpoint = header->endpoint, .room = room, .data = take(data, size)});
    }

    Bytes take(std::uint8_t* data, int size) {
        Bytes bytes(data, data + size);
        usbredirparser_free_packet_data(parser_.get(), data);
        return bytes;
    }

    void finish(Transfer transfer, Outcome outcome) override {
        const std::uint8_t status = redirected_status_of(outcome);
        const auto length = static_cast<std::uint16_t>(transfer.data.size());
        const int size = transfer.is_in() ? static_cast<int>(transfer.data.size()) : 0;
        std::uint8_t* data = size > 0 ? transfer.data.data() : nullptr;
        if (transfer.endpoint == endpoint::control) {
            const Setup& setup = transfer.setup;
            usb_redir_control_packet_header header{setup.is_in() ? endpoint::in : endpoint::control,
                                                   setup.request,
                                                   setup.request_type,
                                                   status,
                                                   setup.value,
                                                   setup.index,
                                                   length};
            usbredirparser_send_control_packet(parser_.get(), transfer.id, &header, data, size);
        } else if (transfer.endpoint == endpoint::notices) {
            finish_notice(transfer.data, outcome);
        } else {
            usb_redir_bulk_packet_header header{transfer.endpoint, status, length, 0,
                                                static_cast<std::uint16_t>(transfer.data.size() >> 16)};
            usbredirparser_send_bulk_packet(parser_.get(), transfer.id, &header, data, size);
        }
        send();
    }

    void finish_notice(Bytes& word, Outcome outcome) {
        notice_posted_ = false;
        if (outcome == Outcome::Done) {
            const auto size = static_cast<std::uint16_t>(word.size());
            usb_redir_interrupt_packet_header header{endpoint::notices, usb_redir_success, size};
            usbredirparser_send_interrupt_packet(parser_.get(), 0, &header, word.data(), size);
        } else if (outcome != Outcome::Cancelled && outcome != Outcome::Gone) {
            // Told that the stream has stalled, QEMU fails one read and starts it again for the next.
            notices_wanted_ = false;
            usb_redir_interrupt_receiving_status_header stopped{usb_redir_stall, endpoint::notices};
            usbredirparser_send_interrupt_receiving_status(parser_.get(), 0, &stopped);
        }
        lab_.after(0s, [this] { read_notice(); });
    }

    EventLoop& loop_;
    Lab& lab_;
    Listener listener_;
    Stick* stick_ = nullptr;
    UniqueFd peer_;
    CPtr<usbredirparser, usbredirparser_destroy> parser_;
    std::optional<FdWatch> readable_;
    std::optional<FdWatch> writable_;
    bool guest_ready_ = false;
    bool plugged_ = false;
    bool announced_ = false;
    bool notices_wanted_ = false;
    bool notice_posted_ = false;
    std::uint8_t configuration_ = 0;
};

}  // namespace

std::unique_ptr<Rig> make_usbredir_rig(EventLoop& loop, Lab& lab, const std::string& socket) {
    return std::make_unique<UsbredirRig>(loop, lab, socket);
}

}  // namespace tpud::emulator
