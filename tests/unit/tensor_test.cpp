#include "lib/tensor/tensor.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <numeric>

#include "lib/tensor/convert.hpp"
#include "lib/tensor/element.hpp"
#include "lib/tensor/health.hpp"
#include "lib/tensor/json_decode.hpp"
#include "lib/tensor/json_encode.hpp"
#include "lib/tensor/npy.hpp"
#include "tests/unit/refusal.hpp"

namespace tpud {
namespace {

Tensor decode(std::string_view text) { return decode_tensor(nlohmann::json::parse(text)); }

Tensor list_of(std::string_view dtype, std::string_view values) {
    return decode(fmt::format(R"({{"dtype":"{}","shape":[{}],"values":{}}})", dtype,
                              nlohmann::json::parse(values).size(), values));
}

std::string encode(const Tensor& tensor, InlineEncoding encoding = InlineEncoding::Values) {
    JsonWriter json;
    encode_tensor(json, tensor, encoding);
    CHECK(json.text().size() <= max_encoded_bytes(tensor.spec, encoding));
    return json.take();
}

std::string values_of(const Tensor& tensor) {
    const std::string text = encode(tensor);
    const std::size_t start = text.rfind('[');
    return text.substr(start, text.size() - 1 - start);
}

Bytes npy_file(std::string_view dictionary, const Bytes& data, char version = 1) {
    std::string head = std::string("\x93NUMPY") + std::string{version, 0, static_cast<char>(dictionary.size()), 0};
    head.append(version == 1 ? 0 : 2, '\0').append(dictionary).append(text_of(data));
    return {head.begin(), head.end()};
}

}  // namespace

TEST_CASE("a shape refuses what could overflow, even beside a zero") {
    CHECK(Shape{}.elements() == 1);
    CHECK(Shape{3, 0, 2}.elements() == 0);
    CHECK_REFUSED((Shape{1LL << 32, 1LL << 32}), "too many elements");
    CHECK_REFUSED((Shape{0, 1LL << 62}), "too many elements");
    CHECK_REFUSED((Shape{2, -2}), "negative");
    CHECK_REFUSED((Shape{1, 1, 1, 1, 1, 1, 1, 1}.stacked(2)), "limit is 8");
    CHECK_REFUSED((Shape{-1, 2}.elements()), "unknown");
}

TEST_CASE("every byte's value reads back, in a list of any length") {
    for (const std::int64_t count : {0, 1, 1024, 2500}) {
        Bytes bytes(static_cast<std::size_t>(count));
        std::iota(bytes.begin(), bytes.end(), 0);
        for (const DType dtype : {DType::Uint8, DType::Int8})
            CHECK(std::ranges::equal(decode(encode(Tensor::adopt({dtype, {count}}, bytes))).bytes, bytes));
    }
}

TEST_CASE("a row keeps its tensor's storage alive") {
    const Tensor row = Tensor::adopt({DType::Uint8, {2, 3}}, {1, 2, 3, 4, 5, 6}).row(1);
    CHECK(encode(row) == R"({"dtype":"uint8","shape":[3],"values":[4,5,6]})");
    CHECK_REFUSED(row.row(3), "no row 3");
}

TEST_CASE_TEMPLATE("every 16-bit float survives widening, and ties round to even", T, element::Float16,
                   element::Bfloat16) {
    int wrong = 0;
    for (std::uint16_t bits = 0; std::isfinite(T{static_cast<std::uint16_t>(bits + 1)}.widen()); ++bits) {
        const double low = T{bits}.widen();
        const double tie = (low + T{static_cast<std::uint16_t>(bits + 1)}.widen()) / 2;
        const auto rounded = [](double value) { return element::convert<T>(value).bits; };
        wrong += rounded(low) != bits || rounded(-low) != (bits | 0x8000) || rounded(tie) != bits + bits % 2 ||
                 rounded(std::nextafter(tie, 0.0)) != bits || rounded(std::nextafter(tie, 1e300)) != bits + 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("cast wraps integers, and truncates and saturates floats") {
    const Tensor reals = list_of("float32", R"([-1e30,-1.9,0,1.9,1e30,"NaN"])");
    CHECK(values_of(cast(reals, DType::Int8)) == "[-128,-1,0,1,127,0]");
    CHECK(values_of(cast(reals, DType::Int64)) == "[-9223372036854775808,-1,0,1,9223372036854775807,0]");
    CHECK(values_of(cast(reals, DType::Bool)) == "[true,true,false,true,true,true]");
    CHECK(values_of(cast(list_of("int32", "[-1,256,65520]"), DType::Uint8)) == "[255,0,240]");
    CHECK(values_of(cast(list_of("int32", "[-1,65519,65520]"), DType::Float16)) == R"([-1,65504,"Infinity"])");
    CHECK(cast(reals, DType::Float32).bytes.data() == reals.bytes.data());
}

TEST_CASE("small numbers survive a cast between any two types") {
    for (const std::string_view from : enum_names<DType>) {
        for (const std::string_view to : enum_names<DType>) {
            CHECK(encode(cast(list_of(from, "[0,1,1,0,1]"), *from_name<DType>(to))) ==
                  encode(list_of(to, "[0,1,1,0,1]")));
        }
    }
}

TEST_CASE("quantize rounds ties away from zero and saturates") {
    for (const std::string_view dtype : {"float32", "float64"}) {
        const Tensor reals = list_of(dtype, R"([-1e9,-0.25,0.249999985,0.25,1.25,"Infinity","NaN"])");
        CHECK(values_of(quantize(reals, DType::Int8, {0.5, -3})) == "[-128,-4,-3,-2,0,127,-3]");
    }
    CHECK(values_of(dequantize(list_of("uint8", "[0,128,255]"), {0.5, 128})) == "[-64,0,63.5]");
    CHECK_REFUSED(quantize(list_of("float32", "[1]"), DType::Uint8, {0, 0}), "scale");
    CHECK_REFUSED(quantize(list_of("float32", "[1]"), DType::Uint8, {1, -1}), "zero point");
    CHECK_REFUSED(quantize(list_of("float32", "[1]"), DType::Float16, {}), "not an integer type");
}

TEST_CASE("JSON carries the extremes of each type, in both encodings") {
    for (const auto& [dtype, values] : {std::pair{"int64", "[-9223372036854775808,9223372036854775807]"},
                                        {"float32", R"([0.1,3.4028235e+38,1e-45,"NaN","Infinity","-Infinity"])"},
                                        {"float64", "[-2.2250738585072014e-308]"},
                                        {"bool", "[false,true]"},
                                        {"uint8", "[]"}}) {
        CHECK(values_of(decode(encode(list_of(dtype, values), InlineEncoding::Base64))) == values);
    }
    CHECK(values_of(list_of("uint8", "[3.0]")) == "[3]");
}

TEST_CASE("JSON that is not quite a tensor is refused with the cause") {
    CHECK_REFUSED(list_of("uint8", "[0,256]"), "values[1] is 256, which does not fit uint8");
    CHECK_REFUSED(list_of("int64", "[9223372036854775808]"), "does not fit");
    CHECK_REFUSED(list_of("int64", "[-9223372036854775809]"), "does not fit");
    CHECK_REFUSED(list_of("int32", "[1.5]"), "does not fit");
    CHECK_REFUSED(list_of("int32", R"(["NaN"])"), "does not fit");
    CHECK_REFUSED(list_of("float16", "[70000]"), "does not fit");
    CHECK_REFUSED(list_of("bool", "[2]"), "does not fit");
    CHECK_REFUSED(list_of("uint8", "[[1]]"), "flat");
    CHECK_REFUSED(list_of("float", "[1]"), "one of bool, uint8");
    CHECK_REFUSED(decode(R"({"dtype":"uint8","shape":[1000000000000],"values":[1]})"), "values, not 1");
    CHECK_REFUSED(decode(R"({"dtype":"int16","shape":[1],"base64":"AA=="})"), "takes 2 bytes, not 1");
    CHECK_REFUSED(decode(R"({"dtype":"bool","shape":[1],"base64":"Ag=="})"), "does not fit bool");
    CHECK_REFUSED(decode(R"({"dtype":"uint8","shape":[-1],"values":[1]})"), "unknown dimension");
    CHECK_REFUSED(decode(R"({"dtype":"uint8","shape":[1],"data":[1]})"), "data");
    CHECK_REFUSED(decode(R"({"dtype":"uint8","shape":[1]})"), "exactly one of");
}

TEST_CASE(".npy files round-trip, with their elements aligned") {
    for (const Tensor& tensor : {list_of("float16", "[1,2]"), list_of("int64", "[5]").row(0), list_of("bool", "[]")}) {
        CHECK(npy::header_for(tensor.spec).size() % 64 == 0);
        CHECK(encode(npy::read(npy::write(tensor))) == encode(tensor));
    }
}

TEST_CASE(".npy files are read in any byte order, axis order and version") {
    const Bytes data{0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6};
    for (const char version : {'\1', '\2', '\3'}) {
        const Bytes file = npy_file("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }\n", data, version);
        CHECK(encode(npy::read(file)) == R"({"dtype":"int16","shape":[2,3],"values":[1,2,3,4,5,6]})");
        for (auto end = file.begin(); end != file.end(); ++end) CHECK_THROWS_AS(npy::read({file.begin(), end}), Error);
    }
}

TEST_CASE(".npy files that hold something else are refused with the cause") {
    CHECK_REFUSED(npy::read(npy_file("{'descr':'|O','fortran_order':False,'shape':()}", {})), "|O");
    CHECK_REFUSED(npy::read(npy_file("{'descr':[('a','<i4')],'fortran_order':False,'shape':()}", {})), "records");
    CHECK_REFUSED(npy::read(npy_file("{'descr':'|u1','fortran_order':False,'shape':(9,)}", {1})), "truncated");
    CHECK_REFUSED(npy::read(npy_file("{'descr':'|u1','shape':()}", {1})), "lacks");
}

TEST_CASE("health puts each element in one class") {
    const Tensor values = decode_tensor(nlohmann::json::parse(R"({"dtype": "float64", "shape": [9],
        "values": ["-Infinity", "Infinity", "Infinity", "NaN", -2, -0.0, 0, 0, 0.5]})"));
    for (const DType dtype : {DType::Float16, DType::Bfloat16, DType::Float32, DType::Float64}) {
        CHECK(health_of(cast(values, dtype)) == TensorHealth{1, 2, 1, 1, 3, 1});
    }
    CHECK(health_of(cast(values, DType::Int8)) == TensorHealth{0, 0, 0, 2, 5, 2});
    CHECK(health_of(cast(values, DType::Bool)) == TensorHealth{0, 0, 0, 0, 3, 6});
}

}  // namespace tpud
