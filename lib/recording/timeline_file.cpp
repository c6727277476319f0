#include "lib/recording/timeline_file.hpp"

#include <nlohmann/json.hpp>

#include "lib/base/error.hpp"

namespace tpud::recording {

std::string timeline_path(const std::string& folder) { return folder + "/timeline.json"; }

TimelineWriter::TimelineWriter(const std::string& folder) : file_(timeline_path(folder), "\n]}\n") {
    file_.append(R"({"displayTimeUnit":"ms","traceEvents":[)");
    flush();
}

void TimelineWriter::add(std::string_view event) {
    file_.append(fmt::format("{}\n{}", std::exchange(empty_, false) ? "" : ",", event));
}

void read_timeline(const std::string& folder, const std::function<void(Json&)>& take, const OnDamage& on_damage) {
    constexpr int event_depth = 2;
    constexpr int deepest = 64;
    const std::string path = timeline_path(folder);
    const Stream stream = open_stream(path, on_damage);
    if (!stream) return;

    const auto take_and_discard = [&](int depth, Json::parse_event_t step, Json& parsed) {
        if (depth > deepest) throw std::length_error("it is nested too deeply");
        if (depth != event_depth || step != Json::parse_event_t::object_end) return true;
        take(parsed);
        return false;
    };
    try {
        if (!Json::parse(stream.get(), take_and_discard).contains("traceEvents")) {
            on_damage(fmt::format("{} is not a timeline: it has no traceEvents", path));
        }
    } catch (const Error&) {
        throw;
    } catch (const std::exception& error) {
        on_damage(std::feof(stream.get()) != 0 ? fmt::format("{} is truncated", path)
                                               : fmt::format("{} is damaged: {}", path, error.what()));
    }
}

}  // namespace tpud::recording
