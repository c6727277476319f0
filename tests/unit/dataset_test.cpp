#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "lib/base/file.hpp"
#include "lib/dataset/ordered_map.hpp"
#include "lib/dataset/sources.hpp"
#include "lib/dataset/stages.hpp"
#include "lib/tensor/element.hpp"
#include "lib/tensor/npy.hpp"
#include "tests/unit/refusal.hpp"

namespace tpud::dataset {
namespace {

using Numbers = std::vector<std::int64_t>;
/// Stands for an element that failed.
constexpr std::int64_t failed = -999;

/// The first component of the first `most` elements. Slots run backwards, so that nothing can rely on their order.
std::vector<Numbers> elements(const DatasetPtr& data, std::uint64_t most = 10'000, const std::stop_token& stop = {}) {
    const std::size_t count = std::min(most, data->layout().size);
    std::vector<Bytes> columns;
    for (const TensorSpec& spec : data->layout().components) columns.emplace_back(count * spec.byte_size());
    std::vector<Pick> picks(count);
    for (std::size_t i = 0; i < count; ++i) picks[i] = {i, count - 1 - i};
    const Shortfalls shortfalls = data->read(picks, {{columns.begin(), columns.end()}, stop});

    const TensorSpec& spec = data->layout().components[0];
    const std::size_t width = spec.shape.elements();
    std::vector<Numbers> slots(count);
    element::visit(spec.dtype, [&]<typename T>(T) {
        for (std::size_t i = 0; i < count * width; ++i) {
            slots[i / width].push_back(static_cast<std::int64_t>(element::load<T>(columns[0], i)));
        }
    });
    for (const Shortfall& shortfall : shortfalls) {
        if (shortfall.error) {
            slots[shortfall.slot] = {failed};
        } else {
            slots[shortfall.slot].resize(shortfall.rows * spec.shape.row().elements());
        }
    }
    std::ranges::reverse(slots);
    return slots;
}

Numbers flat(const DatasetPtr& data, std::uint64_t most = 10'000) {
    Numbers all;
    for (const Numbers& each : elements(data, most)) all.insert(all.end(), each.begin(), each.end());
    return all;
}

UniqueFd file_of(const Bytes& bytes) {
    UniqueFd file(::memfd_create("test", MFD_CLOEXEC));
    write_all(file.get(), "test", bytes);
    return file;
}

/// Zeros, with a call for each read.
class Probe final : public Dataset {
public:
    Probe(std::uint64_t size, std::function<void()> on_read)
        : Dataset({.components = {{DType::Uint8, {}}}, .size = size}), on_read_(std::move(on_read)) {}

    Shortfalls read(std::span<Pick>, const Target&) const override {
        on_read_();
        return {};
    }

private:
    std::function<void()> on_read_;
};

TEST_CASE("range counts as Python's does, up to the ends of int64") {
    constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
    CHECK(flat(range(2, 9, 3)) == Numbers{2, 5, 8});
    CHECK(flat(range(3, -3, -2)) == Numbers{3, 1, -1});
    CHECK(flat(range(3, 3)).empty());
    CHECK(flat(range(0, 5, -1)).empty());
    CHECK(flat(range(-most - 1, most, most)) == Numbers{-most - 1, -1, most - 1});
    CHECK(flat(range(most, -most - 1, -most - 1)) == Numbers{most, -1});
    CHECK_REFUSED(range(0, 1, 0), "step");
}

TEST_CASE("tensor_slices needs tensors that have equally many rows") {
    const Tensor pairs = Tensor::adopt({DType::Uint8, {2, 2}}, {1, 2, 3, 4});
    CHECK(elements(tensor_slices({pairs, pairs})) == std::vector<Numbers>{{1, 2}, {3, 4}});
    CHECK_REFUSED(tensor_slices({pairs, Tensor::adopt({DType::Uint8, {1}}, {1})}), "first dimension");
    CHECK_REFUSED(tensor_slices({Tensor::adopt({DType::Uint8, {}}, {1})}), "scalar");
    CHECK_REFUSED(tensor_slices({}), "components");
}

TEST_CASE("random pipelines give what the same steps give on a list") {
    std::mt19937 random(5);
    const auto below = [&](std::size_t bound) { return random() % bound; };
    for (int trial = 0; trial < 300; ++trial) {
        CAPTURE(trial);
        DatasetPtr data = range(0, static_cast<std::int64_t>(below(30)));
        std::vector<Numbers> list = elements(data);
        for (int step = 0; step < 5; ++step) {
            const std::size_t n = below(6);
            const std::vector<Numbers> before = list;
            switch (below(6)) {
            case 0:
                data = take(data, n * 4);
                list.resize(std::min(n * 4, list.size()));
                break;
            case 1:
                data = skip(data, n);
                list.erase(list.begin(), list.begin() + static_cast<std::ptrdiff_t>(std::min(n, list.size())));
                break;
            case 2:
                data = repeat(data, n);
                list.clear();
                for (std::size_t i = 0; i < n * before.size(); ++i) list.push_back(before[i % before.size()]);
                break;
            case 3: data = private_thread_pool(data, n + 1); break;
            case 4: data = cast(data, n % 2 == 0 ? DType::Float32 : DType::Int16); break;
            default:
                if (data->layout().short_from) break;
                data = batch(data, static_cast<std::int64_t>(n) + 1);
                list.assign((before.size() + n) / (n + 1), {});
                for (std::size_t i = 0; i < before.size(); ++i) {
                    std::ranges::copy(before[i], std::back_inserter(list[i / (n + 1)]));
                }
            }
        }
        REQUIRE(elements(data, list.size() + 1) == list);
    }
}

TEST_CASE("a batch's first dimension is unknown only if the last is short") {
    CHECK(batch(range(0, 6), 3)->layout().signature()[0].shape == Shape{3});
    CHECK(batch(range(0, 7), 3)->layout().signature()[0].shape == Shape{-1});
    CHECK(batch(repeat(range(0, 7)), 3)->layout().signature()[0].shape == Shape{3});
    CHECK(flat(batch(range(0, 7), 3, true)) == Numbers{0, 1, 2, 3, 4, 5});
    CHECK(elements(batch(range(0, 2), std::int64_t{1} << 62)) == std::vector<Numbers>{{0, 1}});
    CHECK(flat(batch(range(0, 9001), 5000)) == flat(range(0, 9001)));
    CHECK_REFUSED(batch(batch(range(0, 7), 3), 2), "remainder");
    CHECK_REFUSED(batch(repeat(range(0, 1)), std::int64_t{1} << 40), "over the limit");
}

TEST_CASE("batches can be batched again wherever the short one is left out") {
    const DatasetPtr threes = batch(range(0, 13), 3);
    CHECK(elements(batch(take(threes, 2), 2)) == std::vector<Numbers>{{0, 1, 2, 3, 4, 5}});
    CHECK(elements(batch(take(skip(threes, 2), 2), 2)) == std::vector<Numbers>{{6, 7, 8, 9, 10, 11}});
    CHECK(flat(batch(threes, 2, true)) == flat(range(0, 12)));
    CHECK(flat(batch(repeat(take(threes, 4), 2), 3)).size() == 24);
    CHECK(flat(batch(take(shuffle(threes, {.window = 2}), 4), 2)).size() == 12);
    CHECK(take(threes, 4)->layout().signature()[0].shape == Shape{3});
    CHECK_REFUSED(batch(take(skip(threes, 2), 3), 3), "remainder");
    CHECK_REFUSED(batch(take(repeat(threes), 6), 2), "remainder");
    CHECK_REFUSED(batch(take(shuffle(threes, {}), 2), 2), "remainder");
}

TEST_CASE("huge and endless datasets cost no more than what is read") {
    constexpr std::int64_t far = std::int64_t{1} << 61;
    CHECK(flat(skip(range(0, 2 * far), far), 2) == Numbers{far, far + 1});
    CHECK(flat(repeat(range(0, 0))).empty());
    CHECK(flat(skip(repeat(repeat(range(0, 3)), 2), far), 4) == Numbers{2, 0, 1, 2});
    CHECK(flat(repeat(range(0, far), far), 2) == Numbers{0, 1});
    CHECK(flat(shuffle(range(0, far), {}), 5).size() == 5);
}

TEST_CASE("a stop ends a read in the middle of one element") {
    std::stop_source stop;
    int reads = 0;
    const auto data = batch(std::make_shared<Probe>(1'000'000, [&] { ++reads, stop.request_stop(); }), 1'000'000);
    CHECK_REFUSED(elements(private_thread_pool(data, 2), 1, stop.get_token()), "cancelled");
    CHECK(reads == 1);
}

TEST_CASE("shuffle permutes, by seed, window and pass") {
    const DatasetPtr hundred = range(0, 100);
    const Numbers first = flat(shuffle(hundred, {.seed = 1}));
    CHECK(std::ranges::is_permutation(first, flat(hundred)));
    CHECK(first != flat(hundred));
    CHECK(first == flat(private_thread_pool(shuffle(hundred, {.seed = 1}), 3)));
    CHECK(first != flat(shuffle(hundred, {.seed = 2})));

    const Numbers windowed = flat(shuffle(hundred, {.window = 30}));
    CHECK(std::ranges::is_permutation(windowed, first));
    for (std::size_t i = 0; i < windowed.size(); ++i) CHECK(windowed[i] / 30 == i / 30);

    const auto fresh = elements(batch(repeat(shuffle(hundred, {}), 2), 100));
    CHECK(fresh[0] != fresh[1]);
    CHECK(std::ranges::is_permutation(fresh[0], fresh[1]));
    const auto same = elements(batch(repeat(shuffle(hundred, {.each_pass = false}), 2), 100));
    CHECK(same[0] == same[1]);
    CHECK_REFUSED(shuffle(repeat(hundred), {}), "endless");
}

TEST_CASE("every order of a small dataset is about as likely") {
    std::map<Numbers, int> seen;
    for (const Numbers& order : elements(batch(repeat(shuffle(range(0, 4), {})), 4), 4800)) ++seen[order];
    CHECK(seen.size() == 24);
    for (const auto& [order, times] : seen) CHECK(std::abs(times - 200) < 60);
}

TEST_CASE("cast and quantize change one component or all") {
    const Tensor bytes = Tensor::adopt({DType::Uint8, {3}}, {1, 10, 200});
    const DatasetPtr pairs = tensor_slices({bytes, bytes});
    CHECK(flat(quantize(pairs, DType::Int8, {0.5F, -3})) == Numbers{-1, 17, 127});
    const DatasetPtr second = quantize(pairs, DType::Int8, {0.5F, -3}, 1);
    CHECK(flat(second) == Numbers{1, 10, 200});
    CHECK(second->layout().components[1].dtype == DType::Int8);
    CHECK_REFUSED(cast(pairs, DType::Int8, 2), "no component 2");
    CHECK_REFUSED(quantize(pairs, DType::Float32, {}), "integer");
    CHECK_REFUSED(quantize(pairs, DType::Uint8, {1, -1}), "zero point");
}

TEST_CASE("records stream from a file, whatever their size") {
    for (const std::size_t width : {std::size_t{1}, std::size_t{3000}, 5 * MiB}) {
        const std::size_t count = width == 1 ? 3000 : 2;
        Bytes content(width * count + 3);
        std::ranges::generate(content, std::minstd_rand());
        const auto data = records(file_of(content), {DType::Uint8, {static_cast<std::int64_t>(width)}}, {2, 1});
        Bytes read(width * count);
        std::vector<Pick> picks(count);
        for (std::size_t i = 0; i < count; ++i) picks[i] = {i, i};
        CHECK(data->read(picks, {{read}}).empty());
        CHECK(std::memcmp(read.data(), &content[2], read.size()) == 0);
        if (width < MiB) CHECK(flat(data) == Numbers(read.begin(), read.end()));
    }
    CHECK_REFUSED(records(file_of({1, 2, 3}), {DType::Int16, {}}), "not a multiple");
    CHECK_REFUSED(records(file_of({1}), {DType::Uint8, {}}, {1, 1}), "header and footer");
    CHECK_REFUSED(records(file_of({}), {DType::Uint8, {0}}), "no bytes");
    CHECK_REFUSED(records(open_for_reading("/dev/null"), {}), "regular file");
}

TEST_CASE("a bad or lost record fails in its turn, and fails its batch") {
    const DatasetPtr flags = records(file_of({1, 0, 7, 1, 0}), {DType::Bool, {}});
    CHECK(flat(private_thread_pool(cast(flags, DType::Int32), 2)) == Numbers{1, 0, failed, 1, 0});
    CHECK(elements(batch(flags, 2)) == std::vector<Numbers>{{1, 0}, {failed}, {0}});

    UniqueFd file = file_of({1, 2, 3, 4, 5, 6, 7, 8});
    const int fd = file.get();
    const DatasetPtr pairs = records(std::move(file), {DType::Uint8, {2}});
    REQUIRE(::ftruncate(fd, 5) == 0);
    CHECK(flat(repeat(pairs), 6) == Numbers{1, 2, 3, 4, failed, failed, 1, 2, 3, 4});
}

TEST_CASE("a .npy file gives its rows, in either byte order") {
    Bytes file = npy::write(Tensor::adopt({DType::Int16, {2, 2}}, {1, 0, 2, 0, 3, 0, 4, 0}));
    CHECK(elements(npy_rows(file_of(file))) == std::vector<Numbers>{{1, 2}, {3, 4}});
    *std::ranges::find(file, '<') = '>';
    CHECK(flat(npy_rows(file_of(file))) == Numbers{256, 512, 768, 1024});
    Bytes fortran = file;
    std::ranges::copy(bytes_of("True "), std::ranges::find(fortran, 'F'));
    CHECK_REFUSED(npy_rows(file_of(fortran)), "Fortran");
    file.pop_back();
    CHECK_REFUSED(npy_rows(file_of(file)), "truncated");
    CHECK_REFUSED(npy_rows(file_of({})), ".npy");
}

TEST_CASE("all of a pool's threads work at once, and no others do") {
    std::mutex mutex;
    std::set<std::thread::id> threads;
    const auto note_thread = [&] {
        const std::lock_guard lock(mutex);
        threads.insert(std::this_thread::get_id());
    };

    SUBCASE("even under later stages") {
        std::latch all_working(6);
        const auto probe = std::make_shared<Probe>(12, [&] { note_thread(), all_working.arrive_and_wait(); });
        flat(batch(shuffle(private_thread_pool(probe, 6), {}), 4));
        CHECK(threads.size() == 6);
    }
    SUBCASE("the inner of two pools does the work") {
        flat(private_thread_pool(private_thread_pool(std::make_shared<Probe>(12, note_thread), 1), 6));
        CHECK(threads.size() == 1);
    }
    CHECK(!threads.contains(std::this_thread::get_id()));
}

TEST_CASE("a pool far larger than the machine keeps only some threads busy") {
    const std::size_t most_busy = 2 * ThreadPool::size_for(0) + 4;
    std::atomic<std::size_t> parts = 0;
    flat(private_thread_pool(std::make_shared<Probe>(10 * most_busy, [&] { ++parts; }), most_busy + 10));
    CHECK(parts == most_busy);
}

TEST_CASE("an ordered map keeps its order and its bound, and throws in turn") {
    std::latch all_working(3);
    std::atomic<std::size_t> calls = 0;
    OrderedMap<std::size_t> squares(20, 3, [&](std::size_t i) {
        ++calls;
        if (i < 3) all_working.arrive_and_wait();
        if (i == 4) fail(Status::InvalidArgument, "four");
        return i * i;
    });
    for (std::size_t i = 0; i < 20; ++i) {
        CHECK(calls <= i + 6);
        if (i == 4) {
            CHECK_REFUSED(squares.next(), "four");
        } else {
            CHECK(squares.next() == i * i);
        }
    }
    CHECK(!squares.next());
}

}  // namespace
}  // namespace tpud::dataset
