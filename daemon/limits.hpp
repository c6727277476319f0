#pragma once

#include "lib/base/bytes.hpp"

namespace tpud {

/// What clients may ask of the daemon. Each is a configuration key, which a refusal names.
struct Limits {
    std::size_t message_bytes = 4 * MiB;
    std::size_t nesting = 64;
    std::size_t batch_length = 256;
    std::size_t reply_bytes = 64 * MiB;
    std::size_t connections = 1024;
    std::size_t model_bytes = 256 * MiB;
    std::size_t waiting_runs = 4096;
    std::size_t iterators = 256;
    std::size_t pool_threads = 256;
    std::size_t user_threads = 1024;
    std::size_t groups = 256;
    std::size_t user_memory_bytes = 1024 * MiB;
    std::size_t memory_bytes = 2048 * MiB;
    double handle_expiry_seconds = 600;
};

}  // namespace tpud
