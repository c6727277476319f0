#include <algorithm>

#include "cli/doctor/diagnosis.hpp"
#include "cli/firmware_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"

namespace tpud::cli {
namespace {

std::optional<std::string_view> unless_empty(std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

void write_finding(JsonWriter& json, const Finding& finding) {
    const Patient nobody;
    const Patient& patient = finding.patient ? *finding.patient : nobody;
    json.field("severity", finding.severity).field("reason", finding.reason);
    json.field("device", unless_empty(patient.name)).field("location", unless_empty(patient.location));
    json.field("message", finding.message).field("hint", unless_empty(finding.hint));
}

std::string subject_of(const Finding& finding) {
    const Patient* patient = finding.patient;
    if (!patient) return "";
    return patient->name.empty() ? patient->location + ": "
                                 : fmt::format("{} ({}): ", patient->name, patient->location);
}

void print_findings(const std::vector<Finding>& findings) {
    std::vector<Row> rows;
    for (const Finding& finding : findings) {
        const std::string_view severity = name_of(finding.severity);
        rows.push_back({{severity, tone_of(severity)}, subject_of(finding) + finding.message});
        if (!finding.hint.empty()) rows.push_back({"", {"hint: " + finding.hint, Tone::Faint}});
    }
    print_table({}, std::move(rows));
}

ExitCode doctor(Session& session, const coral::FirmwareSettings& settings) {
    const Evidence evidence = gather_evidence(session, settings);
    const std::vector<Finding> findings = diagnose(evidence);
    const hal::Health worst = std::ranges::max_element(findings, {}, &Finding::severity)->severity;
    const auto write = [&](JsonWriter& json) {
        json.field("health", worst);
        json.key("findings").objects(findings, [&](const Finding& finding) { write_finding(json, finding); });
    };
    if (!session.print_if_json(write)) print_findings(findings);
    return worst == hal::Health::Fail ? ExitCode::Failed : ExitCode::Done;
}

}  // namespace

void add_doctor(const Verbs& verbs) {
    const auto [command, settings] = verbs.add("doctor", "Say what is wrong, and what to do about it", doctor);
    declare_firmware_flags(command, settings);
    command.option("--firmware", "FILE", settings.file, "The file that it would look in first");
}

}  // namespace tpud::cli
