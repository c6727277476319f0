#include "hal/job.hpp"

namespace tpud::hal {
namespace {

/// Published for real sticks, apart from the last, which is a cautious guess.
constexpr double usb3_out_rate = 312.5e6;
constexpr double usb3_in_rate = 55e6;
constexpr double usb2_out_rate = 32e6;
constexpr double usb2_in_rate = 8e6;

Duration sending(std::size_t bytes, Link link) {
    return from_seconds(static_cast<double>(bytes) / (link == Link::Usb3 ? usb3_out_rate : usb2_out_rate));
}

Duration receiving(std::size_t bytes, Link link) {
    return from_seconds(static_cast<double>(bytes) / (link == Link::Usb3 ? usb3_in_rate : usb2_in_rate));
}

}  // namespace

Duration expected_upload(const model::Model& model, Link link) { return sending(model.cached_parameter_bytes(), link); }

Duration expected_transfers(const model::Model& model, Link link) {
    return sending(model.bytes_sent(), link) + receiving(model.bytes_received(), link);
}

}  // namespace tpud::hal
