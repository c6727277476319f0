#include "lib/rpc/framer.hpp"

#include <doctest/doctest.h>

#include <random>
#include <vector>

namespace tpud::rpc {
namespace {

using Texts = std::vector<std::string>;

/// The frames of a stream that arrives in pieces of `piece` bytes. An error shows as "!".
Texts frames_of(std::string_view stream, std::size_t piece) {
    Framer framer({.bytes = 200, .nesting = 8});
    Texts texts;
    const auto drain = [&] {
        while (const auto frame = framer.next()) texts.emplace_back(frame->error ? "!" : frame->text);
    };
    for (std::size_t at = 0; at < stream.size(); at += piece) {
        framer.feed(stream.substr(at, piece));
        drain();
    }
    framer.finish();
    drain();
    return texts;
}

void expect_frames(const std::string& stream, const Texts& expected) {
    CAPTURE(stream);
    for (std::size_t piece = 1; piece <= stream.size(); ++piece) REQUIRE(frames_of(stream, piece) == expected);
}

const std::string good = R"({"id":1,"s":"}\"\\"})";

}  // namespace

TEST_CASE("texts are found in any layout") {
    expect_frames(good + good + "\r\n \n" + good, {good, good, good});
    expect_frames("\xef\xbb\xbf[\n 1.5e3,\n {\"a\": [true, null]}\n]\n", {"[\n 1.5e3,\n {\"a\": [true, null]}\n]"});
    expect_frames("12\n\"x\"", {"12", "\"x\""});
}

TEST_CASE("long lists and strings are held to the same grammar as short ones") {
    const std::string list = "[1,22, 333,-4.5e1 , true,[6, 7],\"8\",9]";
    expect_frames(list + list, {list, list});
    for (const char* broken : {"[1,2,,3]\n", "[1, 2 3]\n", "[1,2, ]\n", "{\"a\":1,2}\n"})
        expect_frames(broken + good, {"!", good});

    const std::string with_nul("[\"a\0]\"]", 7);
    expect_frames(with_nul, {with_nul});
}

TEST_CASE("every prefix of a text is an error at the end of the stream") {
    for (std::size_t size = 1; size < good.size(); ++size) expect_frames(good.substr(0, size), {"!"});
}

TEST_CASE("the line after a broken one is read") {
    const std::string then_good = "\n" + good;
    expect_frames("hello\n" + good, {"hello", good});
    for (const std::string bare : {"Host:", "hello, world,", "x[y{z"}) expect_frames(bare + then_good, {bare, good});
    for (const std::string line : {"[1,2", "[INFO starting", R"({"devices":["sim0]}})", "[[[[[[[[[[",
                                   R"({"":{"":{"":{"":{"":{"":{"":{"":{"":)"}) {
        expect_frames(line + then_good, {"!", good});
    }
    expect_frames("{not json\n" + good, {"!", good});
    expect_frames("{\"a\":\"cut\n" + good, {"!", good});
    expect_frames("{\"a\":1\n" + good, {"!", good});
    expect_frames("{\"a\":1,\r\n\r\n" + good, {"!", good});
    expect_frames("[\n {\"a\"\n]\n" + good, {"!", good});
}

TEST_CASE("no inner line of a broken text is a text") {
    const std::string inner = R"({"inner":1})";
    expect_frames("[\n  oops oops,\n  " + inner + "\n]\n" + good, {"!", good});
    expect_frames("[{\"a\":1}\n" + inner + "\n]\n" + good, {"!", "!", good});
    expect_frames("{ oops,\n\"params\":\n" + inner + "\n}\n" + good, {"!", "!", good});
    expect_frames("{\n\"params\"\n" + inner + "\n}\n" + good, {"!", "!", good});
    expect_frames("[ // all of them\n" + inner + "\n]\n" + good, {"!", "!", good});
    expect_frames("[oops oops,\n" + inner + "\n]\n" + good, {"!", "!", good});
    expect_frames("{oops \"params\":\n" + inner + "\n}\n" + good, {"!", "!", good});
    expect_frames("batch = [\n  " + inner + "\n]\n" + good, {"batch = [", good});
}

TEST_CASE("a text past a limit is refused once, and skipped whole") {
    expect_frames(std::string(8, '[') + std::string(8, ']'), {"[[[[[[[[]]]]]]]]"});
    expect_frames(std::string(30, '[') + "\n " + good + std::string(30, ']') + "\n" + good, {"!", good});
    expect_frames("[\"" + std::string(300, 'x') + "\",\n " + good + "]\n" + good, {"!", good});
    expect_frames(std::string(300, 'x') + "\n" + good, {"!", good});
}

TEST_CASE("a text breaks at its first byte over the limit, wherever a read ends") {
    const std::string at_limit = "[\"" + std::string(196, 'x') + "\"]";
    expect_frames(at_limit + good, {at_limit, good});
    expect_frames("[" + std::string(199, '1') + "]\n" + good, {"!", good});
    expect_frames("{\"a\":" + std::string(200, ' ') + "\n" + good + "\n}\n" + good, {"!", "!", good});
}

TEST_CASE("how noise is cut up does not change its frames") {
    std::mt19937 random(1);
    const std::string_view alphabet = "{}[]\",:\\\n 1a";
    for (int round = 0; round < 2000; ++round) {
        std::string noise(40, ' ');
        for (char& c : noise) c = alphabet[random() % alphabet.size()];
        CAPTURE(noise);
        REQUIRE(frames_of(noise, 1 + random() % 7) == frames_of(noise, noise.size()));
    }
}

}  // namespace tpud::rpc
