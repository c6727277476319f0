#include "cli/doctor/evidence.hpp"

#include <algorithm>

#include "lib/base/file.hpp"

namespace tpud::cli {
namespace {

constexpr Duration daemon_patience = 10s;

/// Moves the stick at a port, if there is one, out of `sticks`.
std::optional<coral::Stick> take_stick(std::vector<coral::Stick>& sticks, const std::string& port) {
    const auto found = std::ranges::find(sticks, port, &coral::Stick::port);
    if (found == sticks.end()) return std::nullopt;
    coral::Stick stick = std::move(*found);
    sticks.erase(found);
    return stick;
}

void ask_daemon(Session& session, std::vector<coral::Stick>& sticks, Evidence& evidence) {
    evidence.status = session.daemon().call({"status"}, daemon_patience).result;
    for (const JsonView& device : session.daemon().call({"devices.list"}, daemon_patience).result["devices"].items()) {
        Patient patient{.name = device["name"].text(), .location = device["location"].text(), .report = device};
        patient.stick = take_stick(sticks, device["port"].text());
        if (patient.state() == "missing") patient.last_seen = device["last_seen"].text();
        evidence.simulated = device["simulated"].flag();
        evidence.patients.push_back(std::move(patient));
    }
}

/// The sticks that the daemon knew when it stopped. None if its state file cannot be used.
std::vector<Patient> recall(const std::string& state_dir, std::vector<coral::Stick>& sticks) try {
    std::vector<coral::Stick> unknown = sticks;
    std::vector<Patient> patients;
    const Bytes file = read_file(state_dir + "/state.json", 4 * MiB);
    for (const JsonView& record : JsonView::parse(text_of(file))["devices"].items()) {
        if (record["driver"].text() != "coral") continue;
        Patient patient{.name = fmt::format("tpu{}", record["number"].integer()),
                        .stick = take_stick(unknown, record["port"].text())};
        patient.location = patient.stick ? patient.stick->location() : record["location"].text();
        if (!patient.stick)
            patient.last_seen = to_rfc3339(WallTime(std::chrono::seconds(record["last_seen"].integer())));
        patients.push_back(std::move(patient));
    }
    sticks = std::move(unknown);
    return patients;
} catch (const Error&) {
    return {};
}

}  // namespace

Evidence gather_evidence(Session& session, const coral::FirmwareSettings& settings) {
    Evidence evidence{.system_service = session.socket == rpc::system_socket_path};
    std::vector<coral::Stick> sticks = coral::find_sticks();
    try {
        ask_daemon(session, sticks, evidence);
    } catch (const Error& error) {
        evidence.daemon_failure = error;
        evidence.patients = recall(settings.state_dir, sticks);
        evidence.firmware = coral::find_firmware(settings);
        evidence.state_hidden = ::access(settings.state_dir.c_str(), X_OK) != 0 && errno == EACCES;
    }
    // A daemon that simulates has nothing to do with the sticks.
    if (evidence.simulated) return evidence;
    for (coral::Stick& stick : sticks) {
        evidence.patients.push_back({.location = stick.location(), .stick = std::move(stick)});
    }
    return evidence;
}

}  // namespace tpud::cli
