// Debian has fmt only as a shared library, which a container would lack. This compiles it in from its headers.
#include <fmt/format-inl.h>

// Its headers declare these `extern template`.
template char fmt::detail::decimal_point_impl<char>(locale_ref);
template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl<char>(locale_ref);
