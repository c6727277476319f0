#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "lib/recording/merge.hpp"

namespace tpud::cli {
namespace {

using MergedDevice = recording::MergeReport::MergedDevice;

struct MergeArguments {
    std::string folder;
    std::vector<std::string> sources;
};

void describe(JsonWriter& json, const std::string& folder, const recording::MergeReport& report) {
    json.field("success", report.damage.empty()).field("folder", folder).field("executions", report.executions);
    json.key("devices").objects(report.devices, [&](const MergedDevice& device) {
        json.field("device_name", device.merged.name).field("device_id", device.merged.id);
        json.field("source", device.source).field("source_device_name", device.original.name);
        json.field("source_device_id", device.original.id);
    });
    json.field("damage", report.damage);
}

void print_text(const std::string& folder, const recording::MergeReport& report) {
    std::vector<Row> rows;
    rows.reserve(report.devices.size());
    for (const auto& [source, original, merged] : report.devices) {
        const std::string was = merged.id != original.id ? fmt::format(" (was {})", original.id) : "";
        rows.push_back({merged.name, std::to_string(merged.id) + was, source});
    }
    print_table({"DEVICE", "ID", "FROM"}, std::move(rows));
    print_line({fmt::format("Merged {} on {} into {}{}.", counted(report.executions, "execution"),
                            counted(report.devices.size(), "device"), folder,
                            report.damage.empty() ? "" : ", without what was damaged")});
    for (const std::string& damage : report.damage) complain(damage);
}

ExitCode merge(Session& session, const MergeArguments& arguments) {
    const recording::MergeReport report = recording::merge(arguments.folder, arguments.sources);
    if (!session.print_if_json([&](JsonWriter& json) { describe(json, arguments.folder, report); })) {
        print_text(arguments.folder, report);
    }
    return report.damage.empty() ? ExitCode::Done : ExitCode::Failed;
}

}  // namespace

void add_debug_merge(const Verbs& verbs) {
    const auto [command, arguments] = verbs.add("merge", "Join recordings, such as those of several hosts", merge);
    command.option("OUT", "", arguments.folder, "A folder for the result").required();
    command.option("DIR", "", arguments.sources, "The recordings").required();
}

}  // namespace tpud::cli
