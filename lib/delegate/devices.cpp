#include "lib/delegate/devices.hpp"

#include <algorithm>
#include <charconv>

#include "lib/base/text.hpp"

namespace tpud::delegate {
namespace {

using Entries = std::vector<JsonView>;

[[noreturn]] void refuse_pci() {
    throw Error(Status::Unimplemented, "a PCIe device was asked for, and tpud drives only USB sticks", "",
                "ask for 'usb', or use Google's libedgetpu");
}

Device device_of(const JsonView& entry) {
    constexpr std::string_view usb = "usb ";
    const std::string& location = entry["location"].text();
    return {entry["name"].text(),
            location.starts_with(usb) ? "/sys/bus/usb/devices/" + location.substr(usb.size()) : location};
}

bool is_offered(const JsonView& entry) { return entry["adopted"].flag() && entry["state"].text() != "missing"; }

/// The entries that suit a choice, ready or not, and what to say if there are none.
struct Shortlist {
    Entries entries;
    std::string lack;
};

Entries only(Entries entries, auto suits) {
    std::erase_if(entries, std::not_fn(suits));
    return entries;
}

Shortlist shortlist(const Entries& all, AnyDevice) { return {all, "tpud has found no device"}; }

Shortlist shortlist(const Entries& all, ByIndex wanted) {
    const Entries offered = only(all, is_offered);
    if (offered.empty()) return shortlist(all, AnyDevice{});
    if (wanted.index < offered.size()) return {{offered[wanted.index]}};
    return {{},
            fmt::format("there is no device number {}: tpud has {} initialized and plugged in, numbered from 0",
                        wanted.index, offered.size())};
}

Shortlist shortlist(const Entries& all, const ByPath& wanted) {
    return {only(all, [&](const JsonView& entry) { return device_of(entry).path == wanted.path; }),
            "tpud has no device at " + quote(wanted.path)};
}

Shortlist shortlist(const Entries& all, const ByName& wanted) {
    return {only(all, [&](const JsonView& entry) { return entry["name"].text() == wanted.name; }),
            fmt::format("tpud no longer has {}", wanted.name)};
}

/// Says why none of them is ready, in terms of the likeliest.
Error obstacle(const Shortlist& list) {
    const auto unavailable = [](std::string message, std::string hint) {
        return Error(Status::Unavailable, std::move(message), "no_device", std::move(hint));
    };
    if (list.entries.empty()) return unavailable(list.lack, "run 'tpuctl doctor' on the host");
    const JsonView entry = std::ranges::max(
        list.entries, {}, [](const JsonView& each) { return std::pair(is_offered(each), each["adopted"].flag()); });
    const std::string state = fmt::format("no device is ready: {} is {}", entry["name"].text(), entry["state"].text());
    if (!entry["adopted"].flag()) return unavailable(state, "run 'tpuctl initialize' on the host");
    const Entries concerns = entry["health_reasons"].items();
    if (concerns.empty()) return unavailable(state, "see 'tpuctl events' on the host");
    return unavailable(fmt::format("{} ({})", state, concerns[0]["message"].text()), concerns[0]["hint"].text_or(""));
}

}  // namespace

Choice choice_for(std::string_view option) {
    if (option.empty() || option == "usb") return AnyDevice{};
    if (option == "pci" || option.starts_with("pci:")) refuse_pci();
    if (option.starts_with(':') || option.starts_with("usb:")) {
        const std::string_view digits = option.substr(option.find(':') + 1);
        std::size_t index = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
        if (error == std::errc() && end == digits.end()) return ByIndex{index};
    }
    throw Error(Status::InvalidArgument, fmt::format("the option 'device' cannot be {}", quote(option)), "",
                "use 'usb' for any stick, or 'usb:0', 'usb:1' and so on for one of them");
}

Choice choice_for(edgetpu::DeviceType type, std::string_view path) {
    if (type != edgetpu::DeviceType::Usb) refuse_pci();
    if (path.empty() || path == "default") return AnyDevice{};
    return ByPath{std::string(path)};
}

Found await_device(const Settings& settings, const Choice& choice, Vigil& vigil) {
    client::Client daemon(settings.socket);
    vigil.limit(daemon);
    daemon.call({"events.subscribe", [](JsonWriter& json) { json.field("limit", 0); }});
    for (;;) {
        const Entries all = daemon.call({"devices.list"}).result["devices"].items();
        for (const JsonView& entry : all) settings.check_genuine(entry["name"].text(), entry["simulated"].flag());

        const Shortlist list = std::visit([&](const auto& wanted) { return shortlist(all, wanted); }, choice);
        const Entries ready = only(list.entries, [](const JsonView& each) { return each["state"].text() == "ready"; });
        if (!ready.empty()) {
            Found found{.chosen = device_of(ready.front())};
            std::ranges::transform(only(all, is_offered), std::back_inserter(found.all), device_of);
            return found;
        }
        if (now() >= vigil.deadline()) throw obstacle(list);
        vigil.note(obstacle(list));
        if (!daemon.next_notification(vigil.deadline())) throw obstacle(list);
    }
}

Found find_device(const Settings& settings, const Choice& choice) {
    Vigil vigil(settings.start);
    return vigil.persist([&] { return await_device(settings, choice, vigil); });
}

std::vector<Device> list_devices() { return find_device(Settings::from_environment(), AnyDevice{}).all; }

}  // namespace tpud::delegate
