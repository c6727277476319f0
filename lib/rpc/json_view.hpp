#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/rpc/json.hpp"

namespace tpud {

/// Reads a parsed document, and keeps it alive, without the cost of including the JSON library.
/// A missing member reads as null. A value of the wrong type throws `Internal`: the documents are the daemon's.
class JsonView {
public:
    /// Null.
    JsonView() = default;
    static JsonView parse(std::string_view text);

    JsonView operator[](std::string_view key) const;
    /// None for null.
    std::vector<JsonView> items() const;
    std::vector<std::string> keys() const;

    /// False for null.
    explicit operator bool() const;
    bool flag() const;
    std::int64_t integer() const;
    double number() const;
    const std::string& text() const;
    std::string text_or(std::string_view fallback) const { return *this ? text() : std::string(fallback); }

    const Json& json() const;
    std::string dump() const;

private:
    explicit JsonView(std::shared_ptr<const Json> value) : value_(std::move(value)) {}
    JsonView inside(const Json& part) const { return JsonView({value_, &part}); }

    std::shared_ptr<const Json> value_;
};

}  // namespace tpud
