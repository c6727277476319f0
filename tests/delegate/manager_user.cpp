// Uses libedgetpu's C++ interface as a program that was built for Google's library does, and prints what it sees.
// It calls virtual functions by their slots, so that a mistake in the library's declarations cannot cancel out.
#include <iostream>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace edgetpu {

enum class DeviceType : int {};
std::ostream& operator<<(std::ostream& stream, DeviceType type);

struct EdgeTpuManager {
    static EdgeTpuManager* GetSingleton();
};

}  // namespace edgetpu

namespace {

template <typename Result, typename... Args>
Result call(const void* object, int slot, Args... args) {
    using Function = Result (*)(const void*, Args...);
    return (*static_cast<const Function* const*>(object))[slot](object, args...);
}

struct Record {
    edgetpu::DeviceType type;
    std::string path;
};

struct Context {
    void* virtual_table;
    int kind;
    void* refresh;
};

struct DeleteContext {
    void operator()(Context* context) const { call<void>(context, 1); }
};

using Options = std::unordered_map<std::string, std::string>;
using Owned = std::unique_ptr<Context, DeleteContext>;
using Shared = std::shared_ptr<Context>;

void show(const char* label, const auto& context) {
    std::cout << label << ": ";
    if (!context) {
        std::cout << "none\n";
        return;
    }
    std::cout << call<const Record&>(context.get(), 2).path << " kind " << context->kind << " ready "
              << call<bool>(context.get(), 4) << call<Options>(context.get(), 3).contains("IsReady") << '\n';
}

}  // namespace

int main() {
    const void* manager = edgetpu::EdgeTpuManager::GetSingleton();
    std::cout << call<std::string>(manager, 11) << '\n';
    std::cout << "verbosity: " << call<int>(manager, 10, 10) << call<int>(manager, 10, 11) << '\n';
    const auto records = call<std::vector<Record>>(manager, 4);
    for (const Record& record : records) std::cout << record.type << ' ' << record.path << '\n';
    if (records.empty()) return 1;

    const auto& [usb, path] = records.back();
    const Options options{{"Usb.AlwaysDfu", "False"}};
    show("new", call<Owned>(manager, 0));
    show("new by type", call<Owned>(manager, 1, usb));
    show("new by path", call<Owned>(manager, 2, usb, &path));
    show("new with options", call<Owned>(manager, 3, usb, &path, &options));
    show("open", call<Shared>(manager, 5));
    show("open PCIe", call<Shared>(manager, 6, edgetpu::DeviceType{0}));
    show("open by path", call<Shared>(manager, 7, usb, &path));
    const auto kept = call<Shared>(manager, 8, usb, &path, &options);
    for (const Shared& context : call<std::vector<Shared>>(manager, 9))
        show(context == kept ? "kept" : "stale", context);
}
