#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "lib/base/enum_names.hpp"

namespace tpud {

/// Writes compact JSON straight into a string, members in the order given. No tree is built, which is what keeps a
/// reply close to the cost of its system calls.
///
///     json.object([&] { json.field("name", name).key("shape").value(shape); });
class JsonWriter {
public:
    JsonWriter() = default;
    /// Appends to `text`, and reuses its storage.
    explicit JsonWriter(std::string text) : text_(std::move(text)) {}

    JsonWriter& object(const std::invocable auto& write_members) { return enclose('{', write_members, '}'); }
    JsonWriter& array(const std::invocable auto& write_elements) { return enclose('[', write_elements, ']'); }

    /// An array with one object for each item.
    JsonWriter& objects(const auto& items, const auto& write_members) {
        return array([&] {
            for (const auto& item : items) object([&] { write_members(item); });
        });
    }

    /// `name` is one of our own words: it is not escaped.
    JsonWriter& key(std::string_view name);
    JsonWriter& field(std::string_view name, const auto& content) { return key(name).value(content); }

    /// Bytes that are not UTF-8 become U+FFFD.
    JsonWriter& value(std::string_view text);
    JsonWriter& value(std::nullptr_t) { return raw("null"); }
    JsonWriter& value(std::same_as<bool> auto flag) { return raw(flag ? "true" : "false"); }
    JsonWriter& value(NamedEnum auto choice) { return value(name_of(choice)); }
    JsonWriter& value(std::signed_integral auto number) { return integer(std::int64_t{number}); }

    template <std::unsigned_integral T>
        requires(!std::same_as<T, bool>)
    JsonWriter& value(T number) {
        return integer(std::uint64_t{number});
    }

    /// The shortest text that reads back the same; "NaN", "Infinity" and "-Infinity" are strings.
    JsonWriter& value(double number);
    JsonWriter& value(float number);

    template <typename T>
    JsonWriter& value(const std::optional<T>& maybe) {
        return maybe ? value(*maybe) : value(nullptr);
    }

    template <std::ranges::range R>
        requires(!std::convertible_to<R, std::string_view>)
    JsonWriter& value(const R& items) {
        return array([&] {
            for (const auto& item : items) value(item);
        });
    }

    /// A value, or members of the open object, that are JSON already.
    JsonWriter& raw(std::string_view json);

    const std::string& text() const { return text_; }
    std::string take() { return std::move(text_); }

private:
    JsonWriter& enclose(char open, const auto& write_inside, char close) {
        separate();
        text_ += open;
        needs_comma_ = false;
        write_inside();
        text_ += close;
        needs_comma_ = true;
        return *this;
    }

    void separate() {
        if (needs_comma_) text_ += ',';
        needs_comma_ = true;
    }

    JsonWriter& integer(std::int64_t number);
    JsonWriter& integer(std::uint64_t number);

    std::string text_;
    bool needs_comma_ = false;
};

}  // namespace tpud
