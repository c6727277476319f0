#include "cli/device_table.hpp"

#include <fmt/core.h>

#include "cli/terminal.hpp"

namespace tpud::cli {
namespace {

const Cell unknown("-", Tone::Faint);

Cell word(const JsonView& value) { return {value.text(), tone_of(value.text())}; }

Cell clock_of(const JsonView& device) {
    const std::string chosen = device["clock"].text();
    const std::string running = device["running_clock"].text_or(chosen);
    return running == chosen ? Cell(chosen) : Cell(fmt::format("{} (of {})", running, chosen), Tone::Warning);
}

Row row_of(const JsonView& device) {
    const JsonView celsius = device["temperature_celsius"];
    const JsonView load = device["load"];
    return {device["name"].text(),
            word(device["state"]),
            word(device["health"]),
            device["location"].text() + (device["simulated"].flag() ? " (simulated)" : ""),
            device["link"] ? Cell(device["link"].text() == "usb2" ? "USB 2" : "USB 3") : unknown,
            clock_of(device),
            celsius ? Cell(fmt::format("{:.1f} °C", celsius.number())) : unknown,
            load ? Cell(fmt::format("{:.0f}%", 100 * load.number())) : unknown};
}

}  // namespace

void print_devices(const std::vector<JsonView>& devices) {
    if (devices.empty()) {
        print_line({"No devices. 'tpuctl doctor' looks for the reason."});
        return;
    }
    std::vector<Row> rows;
    rows.reserve(devices.size());
    for (const JsonView& device : devices) rows.push_back(row_of(device));
    print_table({"NAME", "STATE", "HEALTH", "LOCATION", "LINK", "CLOCK", "TEMP", "LOAD"}, std::move(rows));
}

void print_concerns(const std::vector<JsonView>& devices) {
    for (const JsonView& device : devices) {
        for (const JsonView& concern : device["health_reasons"].items()) {
            const bool missing = concern["reason"].text() == "missing";
            print_line({device["name"].text(), ": ", word(concern["severity"]), ": ", concern["message"].text(),
                        missing ? fmt::format(" (last seen {})", device["last_seen"].text()) : ""});
            print_line({{"  hint: " + concern["hint"].text(), Tone::Faint}});
        }
    }
}

bool is_called(const JsonView& device, std::string_view name) {
    return name == device["name"].text() || name == device["device_name"].text() ||
           name == std::to_string(device["device_id"].integer());
}

}  // namespace tpud::cli
