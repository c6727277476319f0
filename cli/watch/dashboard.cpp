#include "cli/watch/dashboard.hpp"

#include <algorithm>
#include <ctime>

#include "cli/device_table.hpp"
#include "cli/watch/process_table.hpp"

namespace tpud::cli {
namespace {

constexpr int most_events = 50;
constexpr std::size_t most_concerns = 3;
constexpr std::size_t tallest_graph = 3;
constexpr std::size_t narrowest_graph = 4;

std::size_t less(std::size_t total, std::size_t part) { return total - std::min(total, part); }

std::size_t line_width(const Row& line) {
    std::size_t width = 0;
    for (const Cell& cell : line) width += width_of(cell.text);
    return width;
}

void append(std::vector<Row>& lines, const std::vector<Row>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

std::string time_of_day(std::time_t time) {
    std::tm local{};
    ::localtime_r(&time, &local);
    return fmt::format("{:02}:{:02}:{:02}", local.tm_hour, local.tm_min, local.tm_sec);
}

std::string time_of(const JsonView& event) {
    std::tm utc{};
    ::strptime(event["time"].text().c_str(), "%FT%T", &utc);
    return time_of_day(::timegm(&utc));
}

std::optional<double> reading(const JsonView& value) { return value ? std::optional(value.number()) : std::nullopt; }

std::vector<Row> device_table(std::span<const JsonView> devices, std::size_t height, const auto& graphs_of) {
    std::vector<Row> rows;
    for (const JsonView& device : devices) {
        for (std::size_t line = 0; line < height; ++line) {
            const auto [load, heat] = graphs_of(device, line);
            // The words go beside the bottom line, where the bars begin.
            rows.push_back(line + 1 < height
                               ? Row{"", "", "", "", "", load, "", heat}
                               : Row{device["name"].text(), word(device["state"]), word(device["health"]),
                                     clock_of(device), load_of(device), load, temperature_of(device), heat});
        }
    }
    return rows;
}

}  // namespace

Dashboard::Dashboard(std::string socket)
    : watcher_(std::move(socket), {"events.list", [](JsonWriter& json) { json.field("limit", most_events); }}) {}

void Dashboard::refresh() {
    try {
        seen_ = watcher_.look();
        trouble_.reset();
    } catch (const Error& error) {
        // That will not mend itself: a new group takes a new login.
        if (error.status() == Status::PermissionDenied) throw;
        trouble_ = error;
    }
    std::map<std::string, History> kept;
    for (const JsonView& device : seen_.devices) {
        const std::string& name = device["name"].text();
        History& history = kept[name] = std::move(histories_[name]);
        history.load.add(trouble_ ? std::nullopt : reading(device["load"]));
        history.celsius.add(trouble_ ? std::nullopt : reading(device["temperature_celsius"]));
    }
    histories_ = std::move(kept);
}

void Dashboard::scroll(int lines) {
    first_device_ = static_cast<std::size_t>(std::max(0, static_cast<int>(first_device_) + lines));
}

std::vector<Row> Dashboard::lines(Extent extent) {
    std::vector<Row> lines{title(extent.columns), {}};
    if (trouble_) {
        append(lines, {{trouble_->message()}, {{"  hint: " + trouble_->hint(), Tone::Faint}}});
        return lines;
    }
    // The devices get what is left by up to a quarter of the screen for processes, and a sixth for events.
    const auto processes = [&](std::size_t height) {
        const std::vector<Row> table = process_table(seen_.usage, extent.columns, height);
        return table.empty() ? std::vector<Row>{{{no_clients, Tone::Faint}}} : table;
    };
    const std::vector<Row> concerns = concern_lines(std::min(most_concerns, extent.rows / 8));
    const std::size_t least_processes = processes(std::max<std::size_t>(extent.rows / 4, 2)).size();
    const std::size_t for_events = extent.rows / 6 + 1;
    const std::size_t reserved = lines.size() + concerns.size() + 1 + least_processes + for_events;
    append(lines, device_lines({extent.columns, less(extent.rows, reserved)}));
    append(lines, concerns);
    lines.emplace_back();
    append(lines, processes(std::max(least_processes, less(extent.rows, lines.size() + for_events))));
    lines.emplace_back();
    append(lines, event_lines(less(extent.rows, lines.size())));
    return lines;
}

Row Dashboard::title(std::size_t width) const {
    Row line = trouble_ ? Row{{"Waiting for tpud", Tone::Bad}} : headline(seen_);
    const auto simulated = [](const JsonView& device) { return device["simulated"].flag(); };
    if (!trouble_ && std::ranges::any_of(seen_.devices, simulated)) line.emplace_back(" (simulated)", Tone::Warning);
    const std::string corner = "q quits  " + time_of_day(std::time(nullptr));
    if (const std::size_t gap = less(width, line_width(line) + corner.size()); gap > 1)
        line.emplace_back(std::string(gap, ' ') + corner, Tone::Faint);
    return line;
}

std::vector<Row> Dashboard::device_lines(Extent room) {
    const std::size_t count = seen_.devices.size();
    if (count == 0) return {{no_devices}};
    const std::size_t shown = count < room.rows ? count : std::max<std::size_t>(less(room.rows, 2), 1);
    first_device_ = std::min(first_device_, count - shown);
    const auto devices = std::span(seen_.devices).subspan(first_device_, shown);
    const std::size_t height = std::clamp<std::size_t>(less(room.rows, 1) / shown, 1, tallest_graph);

    const auto table = [&](std::size_t width) {
        const auto graphs_of = [&](const JsonView& device, std::size_t line) {
            const History& history = histories_.at(device["name"].text());
            return std::pair(Cell(history.load.line(width, line, height), Tone::Good),
                             Cell(history.celsius.line(width, line, height), Tone::Warning));
        };
        const auto scale = [&](std::string_view text) { return width_of(text) <= width ? text : ""; };
        return aligned({"NAME", "STATE", "HEALTH", "CLOCK", "LOAD", scale("0-100%"), "TEMP", scale("20-100 °C")},
                       device_table(devices, height, graphs_of));
    };
    // A trial with the narrowest graphs shows how much room the words leave.
    const std::size_t least = line_width(table(narrowest_graph).back());
    std::vector<Row> lines = table(least > room.columns ? 0 : narrowest_graph + (room.columns - least) / 2);
    if (shown < count) {
        lines.push_back(
            {{fmt::format("{} to {} of {}; the arrow keys scroll", first_device_ + 1, first_device_ + shown, count),
              Tone::Faint}});
    }
    return lines;
}

/// The worst first, so that a failure shows even when its device is scrolled out of sight.
std::vector<Row> Dashboard::concern_lines(std::size_t most) const {
    std::vector<Row> lines;
    for (const std::string_view severity : {"fail", "warn"}) {
        for (const JsonView& device : seen_.devices) {
            for (const JsonView& concern : device["health_reasons"].items()) {
                if (concern["severity"].text() != severity) continue;
                lines.push_back({device["name"].text(), ": ", {concern["message"].text(), tone_of(severity)}});
            }
        }
    }
    for (const JsonView& warning : seen_.status["warnings"].items()) lines.push_back({{warning.text(), Tone::Warning}});
    lines.resize(std::min(lines.size(), most));
    return lines;
}

std::vector<Row> Dashboard::event_lines(std::size_t height) const {
    const std::vector<JsonView> events = seen_.extra["events"].items();
    std::vector<Row> rows;
    for (auto event = events.rbegin(); event != events.rend() && rows.size() + 1 < height; ++event) {
        rows.push_back({{time_of(*event), Tone::Faint}, (*event)["device"].text_or("-"), message_of(*event)});
    }
    if (rows.empty()) return {};
    return aligned({"TIME", "DEVICE", "EVENT"}, std::move(rows));
}

}  // namespace tpud::cli
