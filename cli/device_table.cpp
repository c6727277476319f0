#include "cli/device_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

/// The busiest by name, and a count of the rest.
Cell users_of(const JsonView& device, const JsonView& usage) {
    std::vector<JsonView> users = usage["clients"].items();
    std::erase_if(users, [&](const JsonView& client) {
        return std::ranges::count(client["devices"].items(), device["name"].text(), &JsonView::text) == 0;
    });
    if (users.empty()) return unknown();
    const std::string busiest = clipped(users.front()["process"].text_or("?"), 15).text;
    return users.size() == 1 ? busiest : fmt::format("{} +{}", busiest, users.size() - 1);
}

Row row_of(const JsonView& device) {
    return {device["name"].text(),
            word(device["state"]),
            word(device["health"]),
            device["simulated"].flag() ? "simulated" : device["location"].text(),
            device["link"] ? Cell(device["link"].text() == "usb2" ? "USB 2" : "USB 3") : unknown(),
            clock_of(device),
            temperature_of(device),
            load_of(device)};
}

}  // namespace

Cell unknown() { return {"-", Tone::Faint}; }

Cell word(const JsonView& value) { return {value.text(), tone_of(value.text())}; }

Cell message_of(const JsonView& event) {
    const std::string& severity = event["severity"].text();
    return {event["message"].text(), severity == "ok" ? Tone::Plain : tone_of(severity)};
}

Cell clock_of(const JsonView& device) {
    const std::string chosen = device["clock"].text();
    const std::string running = device["running_clock"].text_or(chosen);
    return running == chosen ? Cell(chosen) : Cell(fmt::format("{} (of {})", running, chosen), Tone::Warning);
}

Cell temperature_of(const JsonView& device) {
    const JsonView celsius = device["temperature_celsius"];
    return celsius ? Cell(fmt::format("{:.1f} °C", celsius.number())) : unknown();
}

Cell load_of(const JsonView& device) {
    return device["load"] ? Cell(fmt::format("{:3.0f}%", 100 * device["load"].number())) : Cell("   -", Tone::Faint);
}

void print_devices(const std::vector<JsonView>& devices, const JsonView& usage) {
    if (devices.empty()) {
        print_line({no_devices});
        return;
    }
    std::vector<std::string_view> headings{"NAME", "STATE", "HEALTH", "LOCATION", "LINK", "CLOCK", "TEMP", "LOAD"};
    if (usage) headings.emplace_back("USERS");
    std::vector<Row> rows;
    for (const JsonView& device : devices) {
        Row& row = rows.emplace_back(row_of(device));
        if (usage) row.push_back(users_of(device, usage));
    }
    print_table(headings, std::move(rows));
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
