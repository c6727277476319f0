#include "hal/driver.hpp"

#include "lib/base/error.hpp"

namespace tpud::hal {

void Driver::import_firmware(ByteView /*file*/) {
    fail(Status::FailedPrecondition, "the {} driver needs no firmware", identity().name);
}

void Driver::inject(const Port& /*port*/, const Injection& /*injection*/) {
    fail(Status::FailedPrecondition, "faults can be injected only into simulated devices (tpud --simulate N)");
}

}  // namespace tpud::hal
