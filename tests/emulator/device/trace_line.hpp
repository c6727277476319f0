#pragma once

#include "tests/emulator/device/usb.hpp"
#include "tests/emulator/fields.hpp"

namespace tpud::emulator {

std::string_view trace_type(const Transfer& transfer, Outcome outcome);

/// The trace's account of a transfer that has ended, apart from its type and what the core knows about it.
Fields trace_line(const Transfer& transfer, Outcome outcome);

}  // namespace tpud::emulator
