#include "lib/rpc/message_parser.hpp"

#include <nlohmann/json.hpp>
#include <simdjson.h>

namespace tpud::rpc {
namespace {

namespace dom = simdjson::dom;

// NOLINTBEGIN(misc-no-recursion): simdjson refuses more than 1,024 levels.

Json to_tree(dom::element element) {
    switch (element.type()) {
    case dom::element_type::OBJECT: {
        Json::object_t members;
        for (const auto [key, value] : dom::object(element)) members.insert_or_assign(std::string(key), to_tree(value));
        return members;
    }
    case dom::element_type::ARRAY: {
        const dom::array array(element);
        Json::array_t items;
        items.reserve(array.size());
        for (const dom::element item : array) items.push_back(to_tree(item));
        return items;
    }
    case dom::element_type::INT64:
        if (const std::int64_t number(element); number < 0) return number;
        [[fallthrough]];
    case dom::element_type::UINT64: return std::uint64_t(element);
    case dom::element_type::DOUBLE: return double(element);
    case dom::element_type::STRING: return std::string_view(element);
    case dom::element_type::BOOL: return bool(element);
    case dom::element_type::NULL_VALUE: break;
    }
    return nullptr;
}

/// To avoid recursion, a Json's own destructor first moves all that it holds to a new list.
void empty_in_place(Json& tree) {
    if (!tree.is_structured()) return;
    for (Json& part : tree) empty_in_place(part);
    tree.clear();
}

// NOLINTEND(misc-no-recursion)

struct Message {
    explicit Message(dom::element root) : tree(to_tree(root)) {}
    // NOLINTNEXTLINE(bugprone-exception-escape): only iterators of different trees throw when compared.
    ~Message() { empty_in_place(tree); }
    Json tree;
};

}  // namespace

MessageParser::MessageParser() : parser_(std::make_unique<dom::parser>()) {}

MessageParser::~MessageParser() = default;

std::shared_ptr<const Json> MessageParser::parse(std::string_view text) {
    dom::element root;
    // simdjson cannot say where a mistake is, and takes an integer past 64 bits for one.
    if (parser_->parse(text.data(), text.size()).get(root) != simdjson::SUCCESS) {
        return std::make_shared<const Json>(parse_json(text));
    }
    const auto message = std::make_shared<const Message>(root);
    return {message, &message->tree};
}

}  // namespace tpud::rpc
