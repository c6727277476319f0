#include "hal/fault.hpp"

namespace tpud::hal {
namespace {

std::string_view usual_hint(Cause cause) {
    switch (cause) {
    case Cause::Unplugged: return "check the cable and the power supply; tpud resumes when the device is back";
    case Cause::Held:
    case Cause::ForeignReset: return "stop the other program ('tpuctl doctor' names it); tpud resumes 5 s later";
    case Cause::Transfer:
    case Cause::Stalled: return "try again; if it repeats, use a shorter cable or a powered hub";
    case Cause::Wedged:
    case Cause::Stuck: return "unplug the device for 5 s and plug it in again; tpud resumes by itself";
    case Cause::Cancelled: return "try again";
    case Cause::FirmwareMissing: return "run 'tpuctl firmware import FILE'";
    case Cause::NoPermission:
    case Cause::NodeAbsent: return "run 'tpuctl doctor'";
    case Cause::NoDescriptors: return "raise LimitNOFILE, or evict a client; tpud resumes by itself";
    case Cause::TooHot: return "give the device more air, or lower its clock; tpud resumes once it has cooled";
    case Cause::Refused: return "try again; if it repeats, unplug the device and plug it in again";
    }
    return {};
}

}  // namespace

Error fault(Cause cause, std::string message, std::string hint) {
    if (hint.empty()) hint = usual_hint(cause);
    return {Status::Unavailable, std::move(message), std::string(name_of(cause)), std::move(hint)};
}

Cause cause_of(const Error& error) { return from_name<Cause>(error.reason()).value_or(Cause::Refused); }

}  // namespace tpud::hal
