#include "lib/rpc/json_writer.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tpud {
namespace {

JsonWriter& write_number(JsonWriter& json, auto number) {
    if constexpr (std::floating_point<decltype(number)>) {
        if (std::isnan(number)) return json.value("NaN");
        if (std::isinf(number)) return json.value(number > 0 ? "Infinity" : "-Infinity");
        // Parsers take "-0" for an integer, and lose its sign.
        if (number == 0 && std::signbit(number)) return json.raw("-0.0");
    }
    std::array<char, 32> digits{};
    return json.raw({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr});
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
    separate();
    text_ += '"';
    text_ += name;
    text_ += "\":";
    needs_comma_ = false;
    return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
    const auto needs_no_escape = [](unsigned char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (!std::ranges::all_of(text, needs_no_escape)) {
        return raw(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
    }
    separate();
    text_ += '"';
    text_ += text;
    text_ += '"';
    return *this;
}

JsonWriter& JsonWriter::value(double number) { return write_number(*this, number); }
JsonWriter& JsonWriter::value(float number) { return write_number(*this, number); }
JsonWriter& JsonWriter::integer(std::int64_t number) { return write_number(*this, number); }
JsonWriter& JsonWriter::integer(std::uint64_t number) { return write_number(*this, number); }

JsonWriter& JsonWriter::raw(std::string_view json) {
    if (json.empty()) return *this;
    separate();
    text_ += json;
    return *this;
}

}  // namespace tpud
