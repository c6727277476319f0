#include "lib/rpc/message_parser.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "tests/unit/refusal.hpp"

namespace tpud::rpc {

TEST_CASE("a message's tree is the one that parse_json gives") {
    MessageParser parser;
    for (const std::string_view text : {
             R"({"a":[1,-1,0.5,-0.0,1e2,true,false,null,"\u00e9\ud83d\ude00\u0000",[],{}],"b":{"c":[[2]]}})",
             R"({"twice":1,"twice":2})",
             "[9223372036854775807,9223372036854775808,18446744073709551615,-9223372036854775808]",
             "[18446744073709551616,-9223372036854775809,100000000000000000000]",
             "[0.1,5e-324,1.7976931348623157e308,0.30000000000000004,1e-999]",
             "12",
         }) {
        CAPTURE(text);
        CHECK(parser.parse(text)->dump() == parse_json(text).dump());
    }
    CHECK(parser.parse("[0]")->at(0).is_number_unsigned());
}

TEST_CASE("a message's tree outlasts the next message") {
    MessageParser parser;
    const auto first = parser.parse(R"(["first"])");
    parser.parse(R"(["second"])");
    CHECK(first->dump() == R"(["first"])");
}

TEST_CASE("a mistake in a message is named with its place") {
    MessageParser parser;
    CHECK_REFUSED(parser.parse("[1,\n tru]"), "line 2");
    CHECK_REFUSED(parser.parse(R"(["\udc00"])"), "surrogate");
    CHECK_REFUSED(parser.parse("[\"\xff\"]"), "UTF-8");
}

}  // namespace tpud::rpc
