#pragma once

#include "lib/rpc/json_view.hpp"

/// How the entries of `devices.list` are shown, by every verb that shows them.
namespace tpud::cli {

void print_devices(const std::vector<JsonView>& devices);

/// Each reason why a device's health is not ok, with its remedy.
void print_concerns(const std::vector<JsonView>& devices);

/// Whether `name` is one of the three names of a device.
bool is_called(const JsonView& device, std::string_view name);

}  // namespace tpud::cli
