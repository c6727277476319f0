#pragma once

#include <doctest/doctest.h>

#include "lib/base/error.hpp"

/// Checks that an expression throws an Error whose message has these words in it.
#define CHECK_REFUSED(expression, words) CHECK_THROWS_WITH_AS(expression, doctest::Contains(words), tpud::Error)
