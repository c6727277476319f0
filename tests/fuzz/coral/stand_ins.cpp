// All that the driver sees of the world. The linker prefers these to the real ones.

#include <pthread.h>

#include "lib/coral/node.hpp"
#include "tests/fuzz/coral/bus.hpp"
#include "tests/fuzz/target.hpp"

using tpud::fuzz::Bus;
using tpud::fuzz::bus;
using tpud::fuzz::require;

// The clock, and waiting on it.

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
    return bus ? bus->time : time_point();
}

int pthread_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec* until) {
    bus->time =
        std::max(bus->time, tpud::Instant(std::chrono::seconds(until->tv_sec) + tpud::Duration(until->tv_nsec)));
    return ETIMEDOUT;
}

// sysfs and /dev.

namespace tpud::coral {

std::string Stick::node() const { return "its node"; }
std::optional<Stick> read_stick(const std::string& /*name*/) { return bus->look(); }
std::optional<Stick> find_stick(const std::string& /*port*/) { return bus->look(); }

NodeAccess node_access(const Stick& /*stick*/) {
    const int error = bus->outcome({LIBUSB_ERROR_ACCESS, LIBUSB_ERROR_NOT_FOUND});
    if (error == LIBUSB_SUCCESS) return NodeAccess::Usable;
    return error == LIBUSB_ERROR_ACCESS ? NodeAccess::Forbidden : NodeAccess::Absent;
}

}  // namespace tpud::coral

// libusb. Its objects are on the heap, so that the sanitizer sees one that leaks or is used too late.

struct libusb_context {};
struct libusb_device {};
struct libusb_device_handle {};

int libusb_init(libusb_context** context) {
    if (const int error = bus->outcome({LIBUSB_ERROR_OTHER})) return error;
    *context = new libusb_context;
    return LIBUSB_SUCCESS;
}

void libusb_exit(libusb_context* context) {
    require(!bus->opened, "a handle is closed before its context");
    delete context;
}

ssize_t libusb_get_device_list(libusb_context*, libusb_device*** list) {
    static libusb_device stick;
    if (const int error = bus->outcome({LIBUSB_ERROR_NO_MEM})) return error;
    *list = new libusb_device*(&stick);
    return bus->look() ? 1 : 0;
}

void libusb_free_device_list(libusb_device** list, int) { delete list; }
std::uint8_t libusb_get_bus_number(libusb_device*) { return 1; }
std::uint8_t libusb_get_device_address(libusb_device*) { return static_cast<std::uint8_t>(bus->address); }

int libusb_open(libusb_device*, libusb_device_handle** handle) {
    const unsigned address = bus->address;
    if (const int error = bus->outcome({LIBUSB_ERROR_ACCESS, LIBUSB_ERROR_NO_DEVICE, LIBUSB_ERROR_IO})) return error;
    *handle = new libusb_device_handle;
    bus->opened = address;
    return LIBUSB_SUCCESS;
}

void libusb_close(libusb_device_handle* handle) {
    require(bus->is_idle(), "no transfer outlives its handle");
    if (bus->holder == Bus::Holder::Driver) bus->holder = Bus::Holder::Nobody;
    bus->opened.reset();
    delete handle;
}

int libusb_claim_interface(libusb_device_handle*, int) {
    if (const int error = bus->outcome({LIBUSB_ERROR_BUSY, LIBUSB_ERROR_OTHER})) return error;
    if (!bus->handle_is_live()) return LIBUSB_ERROR_NO_DEVICE;
    if (bus->holder == Bus::Holder::Stranger) return LIBUSB_ERROR_BUSY;
    bus->holder = Bus::Holder::Driver;
    return LIBUSB_SUCCESS;
}

int libusb_release_interface(libusb_device_handle*, int) {
    if (!bus->handle_is_live()) return LIBUSB_ERROR_NO_DEVICE;
    if (bus->holder != Bus::Holder::Driver) return LIBUSB_ERROR_OTHER;
    bus->holder = Bus::Holder::Nobody;
    return LIBUSB_SUCCESS;
}

int libusb_reset_device(libusb_device_handle*) { return bus->reset(); }

libusb_transfer* libusb_alloc_transfer(int) {
    return static_cast<libusb_transfer*>(std::calloc(1, sizeof(libusb_transfer)));
}

void libusb_free_transfer(libusb_transfer* transfer) {
    require(!bus->has(*transfer), "a transfer is not freed in flight");
    std::free(transfer);
}

int libusb_submit_transfer(libusb_transfer* transfer) {
    if (const int error = bus->outcome({LIBUSB_ERROR_NO_MEM, LIBUSB_ERROR_IO})) return error;
    if (!bus->handle_is_live()) return LIBUSB_ERROR_NO_DEVICE;
    bus->submit(*transfer);
    return LIBUSB_SUCCESS;
}

int libusb_cancel_transfer(libusb_transfer* transfer) {
    bus->cancel(*transfer);
    return LIBUSB_SUCCESS;
}

int libusb_handle_events_timeout_completed(libusb_context*, timeval* timeout, int*) {
    bus->handle_events(std::chrono::seconds(timeout->tv_sec) + std::chrono::microseconds(timeout->tv_usec));
    return LIBUSB_SUCCESS;
}

void libusb_interrupt_event_handler(libusb_context*) {}
