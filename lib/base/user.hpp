#pragma once

#include <sys/types.h>

namespace tpud {

/// The owner of models, memory and everything else that one user must not see of another.
enum class UserId : uid_t {};

}  // namespace tpud
