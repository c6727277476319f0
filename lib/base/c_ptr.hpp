#pragma once

#include <memory>

namespace tpud {

template <auto Free>
struct CallOnFree {
    void operator()(auto* handle) const { Free(handle); }
};

/// Owns a C library's handle: `CPtr<udev, udev_unref>`.
template <typename T, auto Free>
using CPtr = std::unique_ptr<T, CallOnFree<Free>>;

}  // namespace tpud
