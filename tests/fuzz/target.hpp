#pragma once

#include <string_view>

#include "lib/base/bytes.hpp"
#include "lib/base/error.hpp"
#include "lib/base/unique_fd.hpp"

namespace tpud::fuzz {

/// Each target defines it. Any exception that leaves it is a finding.
void test_one(ByteView input);

/// Ends the process, so that libFuzzer keeps the input.
[[noreturn]] void finding(std::string_view broken_rule, std::string_view detail = {});

inline void require(bool holds, std::string_view rule, std::string_view detail = {}) {
    if (!holds) finding(rule, detail);
}

/// A failure that bad input caused must say why, in text that is safe to print, and must not blame tpud.
void check_refusal(const Error& error);

/// Runs an action that may refuse its input, and says whether it went through.
bool accepts(const auto& action) {
    try {
        action();
        return true;
    } catch (const Error& error) {
        check_refusal(error);
        return false;
    }
}

bool same(ByteView one, ByteView other);

inline Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

/// A regular file in memory, which also passes for shared memory.
UniqueFd sealed_file(ByteView content);

/// A folder of this process's own, which goes when the process exits.
const std::string& scratch_folder();

}  // namespace tpud::fuzz
