#include <doctest/doctest.h>

#include "lib/base/base64.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/sha256.hpp"
#include "lib/base/text.hpp"

namespace tpud {

TEST_CASE("printable escapes what a terminal would act on, and nothing else") {
    CHECK(printable("caf\xc3\xa9 \"a\\b\"") == "caf\xc3\xa9 \"a\\b\"");
    CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\n");
    CHECK(printable("\xc2\x9b") == "\\x9b");
    CHECK(printable("\xff") == "\\xff");
    CHECK(printable("right\xe2\x80\x8f") == "right\\u200f");
}

TEST_CASE("shell_word leaves a shell nothing to expand") {
    CHECK(shell_word("/run/tpud/tpud.sock") == "/run/tpud/tpud.sock");
    CHECK(shell_word("it's $HOME") == "'it'\\''s $HOME'");
    CHECK(shell_word("") == "''");
}

TEST_CASE("base64 round-trips, skips line ends and refuses the rest") {
    CHECK(to_base64(bytes_of("tpud")) == "dHB1ZA==");
    CHECK(std::string(text_of(from_base64("dHB1\r\nZA==\n"))) == "tpud");
    CHECK_THROWS_AS(from_base64("dHB1Z"), Error);
    CHECK_THROWS_AS(from_base64("dH*1"), Error);
}

TEST_CASE("sha256 matches the standard's example") {
    CHECK(to_hex(sha256(bytes_of("abc"))) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("read_file stops at its limit, even when the file has no size") {
    CHECK_THROWS_WITH(read_file("/dev/zero", 10000), "/dev/zero is larger than the limit of 10000 bytes");
    CHECK(read_file("/dev/null", 0).empty());
}

}  // namespace tpud
