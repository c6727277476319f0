#pragma once

#include "cli/terminal.hpp"
#include "lib/rpc/json_view.hpp"

/// How the entries of `devices.list` and their events are shown, by every verb that shows them.
namespace tpud::cli {

inline constexpr std::string_view no_devices = "No devices. 'tpuctl doctor' looks for the reason.";

/// Stands for a reading that is not known.
Cell unknown();
/// A state or a health, in its colour.
Cell word(const JsonView& value);
/// An event's message, in the colour of its severity.
Cell message_of(const JsonView& event);
Cell clock_of(const JsonView& device);
Cell temperature_of(const JsonView& device);
Cell load_of(const JsonView& device);

/// Given the result of `clients.list`, it also shows who has been using each.
void print_devices(const std::vector<JsonView>& devices, const JsonView& usage = {});

/// Each reason why a device's health is not ok, with its remedy.
void print_concerns(const std::vector<JsonView>& devices);

/// Whether `name` is one of the three names of a device.
bool is_called(const JsonView& device, std::string_view name);

}  // namespace tpud::cli
