#include "lib/rpc/json.hpp"

#include <nlohmann/json.hpp>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace tpud {

Json parse_json(std::string_view text) {
    try {
        return Json::parse(text);
    } catch (const Json::exception& error) {
        // The library starts with a tag of its own, and may end by quoting megabytes.
        constexpr std::size_t longest = 200;
        const std::string_view cause = error.what();
        fail(Status::InvalidArgument, "{}", printable(cause.substr(cause.find(' ') + 1, longest)));
    }
}

}  // namespace tpud
