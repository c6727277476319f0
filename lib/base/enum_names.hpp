#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace tpud {

/// The public spellings of an enumeration's values, in their order.
///
/// An enumeration opts in with a function beside it:
///
///     constexpr auto names_of(Colour) { return names("red", "green"); }
template <typename... Names>
constexpr auto names(Names... each) {
    return std::array<std::string_view, sizeof...(Names)>{each...};
}

template <typename E>
concept NamedEnum = requires(E value) { names_of(value); };

template <NamedEnum E>
inline constexpr auto enum_names = names_of(E{});

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
    return enum_names<E>.at(static_cast<std::size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
    for (std::size_t i = 0; i < enum_names<E>.size(); ++i) {
        if (enum_names<E>[i] == name) return static_cast<E>(i);
    }
    return std::nullopt;
}

}  // namespace tpud
