#include "cli/watch/exposition.hpp"

#include "cli/watch/process_table.hpp"
#include "hal/types.hpp"
#include "lib/base/text.hpp"

namespace tpud::cli {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

class Page {
public:
    /// The samples that follow belong to it.
    void family(std::string_view name, std::string_view type, std::string_view help) {
        name_ = name;
        text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    }

    void sample(const Labels& labels, double value, std::string_view suffix = "") {
        std::vector<std::string> pairs;
        for (const auto& [name, content] : labels) pairs.push_back(fmt::format("{}=\"{}\"", name, escaped(content)));
        text_ += fmt::format("{}{}{} {}\n", name_, suffix, pairs.empty() ? "" : '{' + join(pairs, ",") + '}', value);
    }

    /// A sample for each name that a value could have: 1 for the one that it has, and 0 for the rest.
    void choice(const JsonView& device, std::string_view label, std::span<const std::string_view> names,
                std::string_view chosen) {
        for (const std::string_view name : names)
            sample({{"device", device["name"].text()}, {label, std::string(name)}}, name == chosen ? 1 : 0);
    }

    std::string take() { return std::move(text_); }

private:
    static std::string escaped(std::string_view content) {
        std::string text;
        for (const char c : printable(content)) {
            if (c == '"' || c == '\\') text += '\\';
            text += c;
        }
        return text;
    }

    std::string_view name_;
    std::string text_;
};

/// A number in `devices.list`. One that is not known has no sample.
struct Reading {
    std::string_view key;
    std::string_view name;
    std::string_view type;
    std::string_view help;
};

constexpr auto readings = std::to_array<Reading>({
    {"temperature_celsius", "tpud_device_temperature_celsius", "gauge", "The temperature of the chip."},
    {"busy_seconds", "tpud_device_busy_seconds_total", "counter", "Time spent on runs and their uploads."},
    {"uploads", "tpud_parameter_uploads_total", "counter", "Runs that first had to upload their model's parameters."},
    {"faults", "tpud_device_faults_total", "counter", "Faults, whether or not the device recovered."},
});

void write_conditions(Page& page, const std::vector<JsonView>& devices) {
    page.family("tpud_device_info", "gauge", "What and where a device is. Always 1.");
    for (const JsonView& device : devices) {
        page.sample({{"device", device["name"].text()},
                     {"driver", device["driver"].text()},
                     {"location", device["location"].text()},
                     {"link", device["link"].text_or("")},
                     {"simulated", device["simulated"].dump()}},
                    1);
    }
    page.family("tpud_device_adopted", "gauge", "Whether tpud has been told to keep the device ready.");
    for (const JsonView& device : devices)
        page.sample({{"device", device["name"].text()}}, device["adopted"].flag() ? 1 : 0);
    page.family("tpud_device_state", "gauge", "1 for the state that a device is in.");
    for (const JsonView& device : devices) page.choice(device, "state", enum_names<hal::State>, device["state"].text());
    page.family("tpud_device_health", "gauge", "1 for the health that a device has.");
    for (const JsonView& device : devices)
        page.choice(device, "health", enum_names<hal::Health>, device["health"].text());
    page.family("tpud_device_clock", "gauge", "1 for the clock that a device is running at.");
    for (const JsonView& device : devices)
        page.choice(device, "clock", enum_names<hal::Clock>, device["running_clock"].text_or(""));
    page.family("tpud_device_concern", "gauge", "1 for each reason why a device's health is not ok.");
    for (const JsonView& device : devices) {
        for (const JsonView& concern : device["health_reasons"].items())
            page.sample({{"device", device["name"].text()}, {"reason", concern["reason"].text()}}, 1);
    }
}

void write_readings(Page& page, const std::vector<JsonView>& devices) {
    for (const Reading& reading : readings) {
        page.family(reading.name, reading.type, reading.help);
        for (const JsonView& device : devices) {
            if (device[reading.key]) page.sample({{"device", device["name"].text()}}, device[reading.key].number());
        }
    }
    page.family("tpud_device_resets_total", "counter", "Times that a device in service had to start afresh.");
    for (const JsonView& device : devices) {
        for (const std::string& reason : device["resets"].keys())
            page.sample({{"device", device["name"].text()}, {"reason", reason}}, device["resets"][reason].number());
    }
}

void write_histogram(Page& page, const Labels& labels, const std::vector<JsonView>& bounds, const JsonView& histogram) {
    double total = 0;
    for (std::size_t i = 0; const JsonView& count : histogram["counts"].items()) {
        Labels bounded = labels;
        bounded.emplace_back("le", i < bounds.size() ? fmt::format("{}", bounds[i++].number()) : "+Inf");
        page.sample(bounded, total += count.number(), "_bucket");
    }
    page.sample(labels, histogram["sum_seconds"].number(), "_sum");
    page.sample(labels, total, "_count");
}

void write_runs(Page& page, const JsonView& runs) {
    page.family("tpud_inferences_total", "counter",
                "Runs that reached a device. One that failed there is tried again.");
    for (const JsonView& device : runs["devices"].items()) {
        for (const char* result : {"ok", "failed"})
            page.sample({{"device", device["name"].text()}, {"result", result}}, device[result].number());
    }
    page.family("tpud_runs_dropped_total", "counter", "Runs whose clients got no result.");
    for (const std::string& reason : runs["dropped"].keys())
        page.sample({{"reason", reason}}, runs["dropped"][reason].number());
    page.family("tpud_queue_depth", "gauge", "Runs that are waiting for a device.");
    page.sample({}, runs["waiting"].number());

    page.family("tpud_inference_duration_seconds", "histogram", "The time that each phase of a good run took.");
    const std::vector<JsonView> bounds = runs["bounds_seconds"].items();
    for (const JsonView& device : runs["devices"].items()) {
        for (const std::string& phase : device["phases"].keys())
            write_histogram(page, {{"device", device["name"].text()}, {"phase", phase}}, bounds,
                            device["phases"][phase]);
    }
}

/// By name and not by pid, which would start a new series with every process.
void write_processes(Page& page, const JsonView& usage) {
    std::map<Labels, double> seconds;
    for (const JsonView& client : usage["clients"].items()) {
        // Made printable here, or two names that look the same once escaped would give one series twice.
        if (const double used = client["device_seconds"].number(); used > 0)
            seconds[{{"user", user_of(client)}, {"process", printable(client["process"].text_or(""))}}] += used;
    }
    page.family("tpud_process_busy_ratio", "gauge", "How many devices a program kept busy over the last 10 s.");
    for (const auto& [labels, used] : seconds) page.sample(labels, used / usage["window_seconds"].number());
}

}  // namespace

std::string exposition(const std::optional<Snapshot>& seen) {
    Page page;
    page.family("tpud_up", "gauge", "Whether the daemon answered.");
    page.sample({}, seen ? 1 : 0);
    if (!seen) return page.take();

    page.family("tpud_build_info", "gauge", "The daemon's version. Always 1.");
    page.sample({{"version", seen->status["version"].text()}}, 1);
    page.family("tpud_devices_ready", "gauge", "Devices that can take work.");
    page.sample({}, seen->status["ready"].number());
    page.family("tpud_connections", "gauge", "Open connections, apart from the one that asked.");
    page.sample({}, seen->status["clients"].number() - 1);
    write_conditions(page, seen->devices);
    write_readings(page, seen->devices);
    write_runs(page, seen->extra);
    write_processes(page, seen->usage);
    return page.take();
}

}  // namespace tpud::cli
