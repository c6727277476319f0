#include <algorithm>

#include "tests/emulator/rigs/usbfs_handle.hpp"

namespace tpud::emulator {
namespace {

using Text = CPtr<char, g_free>;

/// A list that starts with `first`, and goes on with whatever the variable holds now.
std::string prepended(const char* variable, const std::string& first) {
    const char* rest = std::getenv(variable);
    return rest ? fmt::format("{}={}:{}", variable, first, rest) : fmt::format("{}={}", variable, first);
}

std::string own_folder() {
    const Text program(g_file_read_link("/proc/self/exe", nullptr));
    return Text(g_path_get_dirname(program.get())).get();
}

/// umockdev calls it critical when a program is killed in the middle of an ioctl, which tests do on purpose.
void log_unless_about_a_killed_client(const char* domain, GLogLevelFlags level, const char* message, void* data) {
    if (!g_str_has_suffix(message, "Destroying IoctlClient with open stream!")) {
        g_log_default_handler(domain, level, message, data);
    }
}

class UmockdevRig final : public Rig {
public:
    explicit UmockdevRig(Lab& lab)
        : lab_(lab),
          testbed_(umockdev_testbed_new()),
          root_(Text(umockdev_testbed_get_root_dir(testbed_.get())).get()),
          sysfs_(root_),
          handler_(umockdev_ioctl_base_new()) {
        g_log_set_default_handler(log_unless_about_a_killed_client, nullptr);
        g_signal_connect(handler_.get(), "client-connected", G_CALLBACK(on_open), this);
        g_signal_connect(handler_.get(), "handle-ioctl", G_CALLBACK(on_call<&UsbfsHandle::serve_ioctl>), this);
        g_signal_connect(handler_.get(), "handle-read", G_CALLBACK(on_call<&UsbfsHandle::serve_read>), this);
    }

    // Until the testbed has stopped it, umockdev's thread may serve programs that are still running.
    ~UmockdevRig() override {
        {
            const auto held = lab_.lock();
            for (auto& [client, handle] : handles_) handle.disconnect();
            closing_ = true;
        }
        testbed_.reset();
        // ThreadSanitizer cannot see GLib join that thread, but does see this lock.
        const auto held = lab_.lock();
        handles_.clear();
    }

    void add(Stick& stick) override {
        ports_.emplace_back(stick, ports_.size(), sysfs_, ports_,
                            [this](const std::string& node) { serve_node(node); });
    }

    KernelControls* kernel(std::size_t stick) override { return &ports_.at(stick); }

    std::vector<std::string> environment() const override {
        return {"UMOCKDEV_DIR=" + root_,
                prepended("LD_PRELOAD", own_folder() + "/" PRELOAD_LIBRARY ":libumockdev-preload.so.0"),
                // GCC's AddressSanitizer would refuse to start behind another preloaded library.
                prepended("ASAN_OPTIONS", "verify_asan_link_order=0")};
    }

private:
    // A node is served for good: a program that opened it just as its socket went away would be ended by umockdev.
    void serve_node(const std::string& node) {
        if (!served_.insert(node).second) return;
        if (!umockdev_testbed_attach_ioctl(testbed_.get(), node.c_str(), handler_.get(), nullptr)) {
            fail(Status::Internal, "umockdev cannot serve {}", node);
        }
    }

    static void on_open(UMockdevIoctlBase*, UMockdevIoctlClient* client, UmockdevRig* rig) {
        const auto held = rig->lab_.lock();
        const std::string_view node = umockdev_ioctl_client_get_devnode(client);
        const auto port = std::ranges::find_if(rig->ports_, [&](const UsbfsPort& each) { return each.has_node(node); });
        rig->handles_.try_emplace(client, rig->lab_, client,
                                  port == rig->ports_.end() || rig->closing_ ? nullptr : &*port, rig->memory_in_use_);
        // umockdev never emits its "client-vanished" signal.
        g_object_weak_ref(G_OBJECT(client), on_close, rig);
    }

    static void on_close(void* self, GObject* client) {
        auto* rig = static_cast<UmockdevRig*>(self);
        const auto held = rig->lab_.lock();
        rig->handles_.erase(client);
    }

    template <void (UsbfsHandle::*Serve)()>
    static gboolean on_call(UMockdevIoctlBase*, UMockdevIoctlClient* client, UmockdevRig* rig) {
        auto held = rig->lab_.lock();
        UsbfsHandle& handle = rig->handles_.at(client);
        held.unlock();
        (handle.*Serve)();
        return TRUE;
    }

    Lab& lab_;
    Ref<UMockdevTestbed> testbed_;
    std::string root_;
    Sysfs sysfs_;
    Ref<UMockdevIoctlBase> handler_;
    std::set<std::string> served_;
    std::deque<UsbfsPort> ports_;
    std::size_t memory_in_use_ = 0;
    std::map<void*, UsbfsHandle> handles_;
    bool closing_ = false;
};

}  // namespace

std::unique_ptr<Rig> make_umockdev_rig(Lab& lab) { return std::make_unique<UmockdevRig>(lab); }

}  // namespace tpud::emulator

/// ThreadSanitizer cannot see GLib's locks, and would take what they guard for races.
extern "C" const char* __tsan_default_suppressions() {
    return "called_from_lib:libglib-2.0.so\n"
           "called_from_lib:libgobject-2.0.so\n"
           "called_from_lib:libgio-2.0.so\n"
           "called_from_lib:libumockdev.so\n"
           "race:evsig_dealloc_\n";
}

/// GLib's threads never end, so ThreadSanitizer would wait a second for them at every exit.
extern "C" const char* __tsan_default_options() { return "atexit_sleep_ms=0"; }
