#include "lib/tensor/health.hpp"

#include "lib/tensor/element.hpp"

namespace tpud {

TensorHealth health_of(const Tensor& tensor) {
    return element::visit(tensor.spec.dtype, [&]<typename T>(T) {
        const std::size_t count = tensor.bytes.size() / sizeof(T);
        std::uint64_t lowest = 0;
        std::uint64_t highest = 0;
        std::uint64_t below = 0;
        std::uint64_t zero = 0;
        std::uint64_t above = 0;
        for (std::size_t i = 0; i < count; ++i) {
            const auto value = element::load<T>(tensor.bytes, i);
            using Limits = std::numeric_limits<decltype(value)>;
            if constexpr (Limits::has_infinity) {
                lowest += value == -Limits::infinity();
                highest += value == Limits::infinity();
            }
            if constexpr (Limits::is_signed) below += value < 0;
            zero += value == 0;
            above += value > 0;
        }
        return TensorHealth{lowest, highest, count - below - zero - above, below - lowest, zero, above - highest};
    });
}

}  // namespace tpud
