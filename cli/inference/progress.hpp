#pragma once

#include "lib/base/time.hpp"

namespace tpud::cli {

/// A progress bar on standard error, if that is a terminal. It leaves nothing behind.
class Progress {
public:
    explicit Progress(std::size_t total);
    ~Progress() { clear(); }
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    void advance();
    /// Call it before printing anything else.
    void clear();

private:
    std::size_t total_;
    std::size_t done_ = 0;
    bool enabled_;
    bool visible_ = false;
    Instant began_ = now();
};

}  // namespace tpud::cli
