#include "tests/fuzz/conversation.hpp"

#include <algorithm>

#include "lib/base/text.hpp"

namespace tpud::fuzz {
namespace {

constexpr auto handle_kinds = names("model", "memory", "pool", "lease", "iterator");
constexpr std::size_t longest_id = 1024;

rpc::Framer framer_for(const Limits& limits) {
    return rpc::Framer({.bytes = limits.message_bytes, .nesting = limits.nesting});
}

/// Empty for a frame that was refused.
std::vector<std::string> frames_in(rpc::Framer& framer) {
    std::vector<std::string> texts;
    while (const std::optional<rpc::Frame> frame = framer.next()) texts.emplace_back(frame->error ? "" : frame->text);
    return texts;
}

std::vector<std::string> frames_of(std::string_view stream, std::size_t piece, const Limits& limits) {
    rpc::Framer framer = framer_for(limits);
    std::vector<std::string> texts;
    for (std::size_t at = 0; at < stream.size(); at += piece) {
        framer.feed(stream.substr(at, piece));
        if (at + piece >= stream.size()) framer.finish();
        for (std::string& text : frames_in(framer)) texts.push_back(std::move(text));
    }
    return texts;
}

void check_same_frames(const std::vector<std::string>& uncut, const std::vector<std::string>& cut) {
    require(uncut == cut, "framing does not depend on how the bytes arrive",
            join(uncut, " | ") + " became " + join(cut, " | "));
}

/// The two limits that cost a client its connection.
bool announces_drop(std::string_view message) {
    return message.find("descriptors") != std::string_view::npos || message.find("buffers") != std::string_view::npos;
}

/// A batch's members, or else the message itself.
std::vector<JsonView> parts_of(std::string_view text) {
    const JsonView message = JsonView::parse(text);
    return text.starts_with('[') ? message.items() : std::vector{message};
}

}  // namespace

Conversation::Conversation(const Limits& limits) : limits_(limits), framer_(framer_for(limits)) {}

void Conversation::sent(std::string_view bytes) {
    sent_ += bytes;
    framer_.feed(bytes);
    take_frames();
}

void Conversation::finish() {
    framer_.finish();
    take_frames();

    check_same_frames(frames_of(sent_, sent_.size(), limits_), frames_);

    // Under these limits most messages break, each at another kind of place.
    const Limits tight{.message_bytes = 20 + sent_.size() % 100, .nesting = 3};
    check_same_frames(frames_of(sent_, sent_.size(), tight), frames_of(sent_, 7, tight));
}

void Conversation::take_frames() {
    for (const std::string& text : frames_in(framer_)) {
        frames_.push_back(text);
        std::vector<JsonView> requests;
        if (!accepts([&] { requests = parts_of(text); }) || requests.size() > limits_.batch_length) continue;
        for (const JsonView& request : requests) note_request(request);
    }
}

void Conversation::note_request(const JsonView& request) {
    const std::string id = request["id"].dump();
    const bool is_number = id.find_first_of("-0123456789") == 0;
    if (is_number || (id.starts_with('"') && request["id"].text().size() <= longest_id)) ids_.insert(id);
    if (request["method"].dump() == R"("clients.evict")") may_be_dropped_ = true;
}

void Conversation::received(std::string_view bytes) {
    unfinished_line_ += bytes;
    for (std::size_t end = 0; (end = unfinished_line_.find('\n')) != std::string::npos;) {
        const std::string line = unfinished_line_.substr(0, end);
        unfinished_line_.erase(0, end + 1);
        std::vector<JsonView> replies;
        require(accepts([&] { replies = parts_of(line); }) && !replies.empty(), "each line is JSON", line);
        for (const JsonView& reply : replies) check_reply(reply);
        note_handles(line);
    }
}

void Conversation::check_reply(const JsonView& reply) {
    const std::string members = join(reply.keys(), " ");
    require(reply["jsonrpc"].text() == "2.0", "a reply gives the version");
    if (members == "jsonrpc method params") return;

    if (members == "error id jsonrpc") {
        const JsonView error = reply["error"];
        const std::optional<Status> status = from_name<Status>(error["data"]["status"].text());
        require(status && error["code"].integer() <= -32000, "an error has a code and a status");
        check_refusal({*status, error["message"].text()});
        if (!reply["id"] && announces_drop(error["message"].text())) may_be_dropped_ = true;
    } else {
        require(members == "id jsonrpc result" || members == "fds id jsonrpc result", "a reply is JSON-RPC", members);
    }
    if (!reply["id"]) return;
    const std::string id = reply["id"].dump();
    require(!ids_.extract(id).empty(), "a reply has the id of a request that had no answer yet", id);
}

void Conversation::check_all_answered() const {
    require(unfinished_line_.empty() || may_be_dropped_, "each reply ends its line");
    require(ids_.empty() || may_be_dropped_, "each request is answered", join(ids_));
}

void Conversation::note_handles(std::string_view line) {
    for (const std::string_view kind : handle_kinds) {
        const std::size_t quote = line.rfind(fmt::format("\"{}-", kind));
        if (quote != std::string_view::npos)
            handles_[kind] = line.substr(quote + 1, line.find('"', quote + 1) - quote - 1);
    }
}

std::string Conversation::with_handles(std::string text) const {
    for (const auto& [kind, handle] : handles_) {
        const std::string name = fmt::format("${}", kind);
        for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += handle.size()) {
            text.replace(at, name.size(), handle);
        }
    }
    return text;
}

}  // namespace tpud::fuzz
