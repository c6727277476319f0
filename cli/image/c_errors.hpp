#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>

#include "lib/base/error.hpp"

namespace tpud::image {

/// libjpeg and libpng report an error by calling a function that must not return. This turns that into an exception,
/// without throwing through their frames.
class CErrors {
public:
    explicit CErrors(std::string_view format) : format_(format) {}

    /// A jump skips destructors, so `calls` must create nothing that has one.
    void guard(const auto& calls) {
        if (setjmp(landing_) != 0)
            fail(Status::InvalidArgument, "cannot decode the {} file: {}", format_, message_.data());
        calls();
    }

    /// For the library's callbacks, within guard().
    [[noreturn]] void raise(const char* message) {
        std::snprintf(message_.data(), message_.size(), "%s", message);
        std::longjmp(landing_, 1);
    }

private:
    std::string_view format_;
    std::jmp_buf landing_{};
    std::array<char, 256> message_{};
};

}  // namespace tpud::image
