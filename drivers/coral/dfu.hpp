#pragma once

#include "drivers/coral/usb.hpp"

/// The stick's bootloader, which speaks USB DFU 1.1.
namespace tpud::coral::dfu {

/// False if an earlier program left it in the middle of something. A port reset puts that right.
bool is_idle(Usb& usb, const hal::Deadline& deadline);

/// Hands an image to an idle bootloader. A port reset then starts it.
void download(Usb& usb, ByteView image, const hal::Deadline& deadline);

}  // namespace tpud::coral::dfu
