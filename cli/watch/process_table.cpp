#include "cli/watch/process_table.hpp"

#include <fmt/core.h>
#include <pwd.h>

#include <algorithm>
#include <array>

#include "cli/device_table.hpp"
#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

constexpr std::array<std::string_view, 8> headings{"PID",     "USER",   "PROCESS", "MODEL",
                                                   "DEVICES", "RUNS/S", "SHARE",   "QUEUE"};
/// The columns from USER to DEVICES hold names, which may be cut short.
constexpr std::size_t first_name = 1;
constexpr std::size_t end_of_names = 5;
constexpr std::size_t shortest_name = 7;

Cell pid_of(const JsonView& client) {
    if (client["pid"]) return std::to_string(client["pid"].integer());
    return client["client"] ? Cell(client_prefix + std::to_string(client["client"].integer()))
                            : Cell("gone", Tone::Faint);
}

Cell models_of(const JsonView& client) {
    if (!client["models"]) return {"private", Tone::Faint};
    std::vector<std::string> names;
    for (const JsonView& model : client["models"].items()) names.push_back(model["name"].text_or("unnamed"));
    return names.empty() ? unknown() : join(names);
}

Cell devices_of(const JsonView& client) {
    std::vector<std::string> names;
    for (const JsonView& device : client["devices"].items()) names.push_back(device.text());
    if (names.size() > 2) return counted(names.size(), "device");
    return names.empty() ? unknown() : join(names, ",");
}

Row with_figures(Row row, const JsonView& work) {
    const double rate = work["rate"].number();
    row.emplace_back(fmt::format("{:6.{}f}", rate, rate < 100 ? 1 : 0));
    row.emplace_back(fmt::format("{:4.0f}%", 100 * work["share"].number()));
    if (work["waiting"]) row.emplace_back(fmt::format("{:5}", work["waiting"].integer()));
    return row;
}

/// Takes from the widest column of names until the table fits.
void narrow(std::vector<Row>& rows, std::size_t width) {
    std::array<std::size_t, headings.size()> widths{};
    std::size_t total = 2 * (headings.size() - 1);
    for (std::size_t i = 0; i < widths.size(); ++i) {
        widths.at(i) = headings.at(i).size();
        for (const Row& row : rows) widths.at(i) = std::max(widths.at(i), i < row.size() ? width_of(row[i].text) : 0);
        total += widths.at(i);
    }
    for (; total > width; --total) {
        std::size_t& widest = *std::max_element(widths.begin() + first_name, widths.begin() + end_of_names);
        if (widest <= shortest_name) break;
        --widest;
    }
    for (Row& row : rows) {
        for (std::size_t i = first_name; i < end_of_names; ++i) row[i] = clipped(row[i], widths.at(i));
    }
}

}  // namespace

std::string user_of(const JsonView& client) {
    const auto uid = static_cast<uid_t>(client["uid"].integer());
    const passwd* entry = ::getpwuid(uid);
    return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

std::vector<Row> process_table(const JsonView& usage, std::size_t width, std::size_t height) {
    const std::vector<JsonView> clients = usage["clients"].items();
    const bool others = usage["others"]["device_seconds"].number() > 0;
    const std::size_t count = clients.size() + (others ? 1 : 0);
    if (count == 0 || height < 2) return {};

    const std::size_t shown = count < height ? count : std::max<std::size_t>(height - 2, 1);
    std::vector<Row> rows;
    for (std::size_t i = 0; i < std::min(shown, clients.size()); ++i) {
        const JsonView& client = clients[i];
        const Cell process = client["process"] ? Cell(client["process"].text()) : unknown();
        rows.push_back(
            with_figures({pid_of(client), user_of(client), process, models_of(client), devices_of(client)}, client));
    }
    if (rows.size() < shown)
        rows.push_back(
            with_figures({unknown(), unknown(), {"others", Tone::Faint}, unknown(), unknown()}, usage["others"]));
    narrow(rows, width);

    std::vector<Row> lines = aligned({headings.begin(), headings.end()}, std::move(rows));
    if (shown < count && lines.size() < height)
        lines.push_back({{fmt::format("and {} more, which 'tpuctl ps' shows", count - shown), Tone::Faint}});
    return lines;
}

}  // namespace tpud::cli
