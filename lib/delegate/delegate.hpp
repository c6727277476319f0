#pragma once

#include "lib/delegate/devices.hpp"

namespace tpud::delegate {

/// Waits for the device. Any number of interpreters may share the result, which goes to destroy_delegate().
tflite::Delegate* create_delegate(const Choice& choice);

/// Takes null too, as Python passes it after a failure.
void destroy_delegate(tflite::Delegate* delegate);

}  // namespace tpud::delegate
