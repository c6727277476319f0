#include "cli/doctor/diagnosis.hpp"

#include <algorithm>

#include "lib/base/text.hpp"
#include "lib/coral/node.hpp"

namespace tpud::cli {
namespace {

using coral::NodeAccess;
using hal::Concern;
using hal::Health;

constexpr const char* service_user = "tpud";

Concern node_absent(std::string message) {
    return {Health::Fail, "node_absent", std::move(message),
            "in a container, mount all of /dev/bus/usb and allow major 189 (one --device is lost when the firmware "
            "starts), or run tpud on the host and mount only its socket"};
}

Concern no_permission(std::string message) {
    return {Health::Fail, "no_permission", std::move(message),
            "install tpud's udev rule, 60-tpud.rules, then run 'sudo udevadm trigger --subsystem-match=usb' and "
            "'tpuctl initialize'; a daemon that does not run as the user tpud needs a rule or a group of its own, such "
            "as plugdev"};
}

std::string describe_holder(const coral::Stick& stick) {
    if (stick.driver != "usbfs") return fmt::format("the kernel driver {} holds the stick", stick.driver);
    std::vector<std::string> names;
    for (const coral::Process& process : coral::holders_of(stick)) {
        names.push_back(fmt::format("{} (pid {})", process.name, process.pid));
    }
    if (!names.empty()) return "another program holds the stick, which is open in " + join(names);
    return "another program holds the stick; run this as root, outside any container, to see which";
}

class Diagnosis {
public:
    explicit Diagnosis(const Evidence& evidence) : evidence_(evidence) {
        examine_daemon();
        examine_firmware();
        if (evidence.patients.empty()) {
            add({Health::Fail, "no_stick", "no Coral USB stick is plugged in",
                 "try another cable and port, and read 'dmesg'; a virtual machine needs both USB ids passed through, "
                 "1a6e:089a and 18d1:9302"});
        }
        for (const Patient& patient : evidence.patients) {
            patient_ = &patient;
            examine(patient);
        }
    }

    std::vector<Finding> take() { return std::move(findings_); }

private:
    /// Of two findings with one reason, the first stays. So what is seen here goes before what the daemon reports.
    void add(Concern concern) {
        const auto repeats = [&](const Finding& earlier) {
            return earlier.reason == concern.reason && (!earlier.patient || earlier.patient == patient_);
        };
        if (std::ranges::none_of(findings_, repeats)) findings_.push_back({std::move(concern), patient_});
    }

    void examine_daemon() {
        const std::optional<Error>& failure = evidence_.daemon_failure;
        if (!failure) {
            add({Health::Ok, "daemon_running",
                 fmt::format("tpud {} is running{}", evidence_.status["version"].text(),
                             evidence_.simulated ? ", with simulated devices instead of the hardware" : "")});
            std::vector<std::string> warnings;
            for (const JsonView& warning : evidence_.status["warnings"].items()) warnings.push_back(warning.text());
            if (!warnings.empty()) add({Health::Warn, "state_file", join(warnings, "; "), "check the state folder"});
        } else if (failure->reason() == client::no_daemon) {
            add({Health::Fail, "daemon_not_running", failure->message(), failure->hint()});
        } else if (failure->status() == Status::PermissionDenied) {
            add({Health::Fail, "socket_forbidden", failure->message(), failure->hint()});
        } else {
            add({Health::Fail, "daemon_not_answering", failure->message(), "read its log: journalctl -u tpud"});
        }
    }

    void examine_firmware() {
        const auto lacking = [&](std::string message) {
            const auto is_cold = [](const Patient& each) {
                return each.stick ? each.stick->bootloader
                                  : each.report["bootloader"] && each.report["bootloader"].flag();
            };
            add({std::ranges::any_of(evidence_.patients, is_cold) ? Health::Fail : Health::Warn, "firmware_missing",
                 std::move(message), std::string(coral::where_to_get_firmware)});
        };

        if (!evidence_.firmware) {
            for (const Patient& patient : evidence_.patients) {
                for (const JsonView& concern : patient.report["health_reasons"].items()) {
                    if (concern["reason"].text() == "firmware_missing") lacking(concern["message"].text());
                }
            }
        } else if (!evidence_.firmware->image.empty()) {
            add({Health::Ok, "firmware_found", "the firmware is in " + evidence_.firmware->source});
        } else if (evidence_.state_hidden) {
            add({Health::Warn, "firmware_unknown", "the state folder, where the firmware would be, may not be read",
                 "run this with sudo"});
        } else {
            lacking(evidence_.firmware->describe_failure());
        }
    }

    void examine(const Patient& patient) {
        if (patient.last_seen) {
            add(missing(patient));
            return;
        }
        const std::string state = patient.state();
        const bool open_in_daemon = !state.empty() && state != "off" && state != "external" && state != "failed";
        if (patient.stick && !open_in_daemon) {
            // What counts is the daemon's view of the node. This may be another user, or a container with no nodes.
            if (!patient.report) examine_node(*patient.stick);
            // A daemon that runs but cannot be asked may well be the holder.
            const auto& failure = evidence_.daemon_failure;
            const bool may_be_tpud = failure && failure->reason() != client::no_daemon;
            if (patient.stick->claimed() && !may_be_tpud) add(held(describe_holder(*patient.stick)));
        }
        if (patient.stick && !patient.stick->super_speed()) {
            add({Health::Warn, "usb2",
                 fmt::format("the link is USB 2 ({} Mbit/s), which makes models several times slower",
                             patient.stick->megabits_per_second),
                 "use a USB 3 port and a USB 3 cable"});
        }
        for (const JsonView& concern : patient.report["health_reasons"].items()) add(from_daemon(concern));
        if (state == "external") add(held("another program holds the device, or did a moment ago"));
        describe_state(patient);
    }

    void examine_node(const coral::Stick& stick) {
        const auto for_service = evidence_.system_service ? node_access(stick, service_user) : std::nullopt;
        const NodeAccess access = for_service ? *for_service : node_access(stick);
        if (access == NodeAccess::Absent) {
            add(node_absent(fmt::format("the stick is in sysfs, but there is no {} here", stick.node())));
        } else if (access == NodeAccess::Forbidden) {
            add(no_permission(fmt::format("{} is there, but {} may not write to it", stick.node(),
                                          for_service ? "the user tpud" : "this user")));
        }
    }

    /// A stick that tpud was not using gets a new name when it moves, and leaves its old one behind.
    Concern missing(const Patient& patient) const {
        const bool unused = patient.report && !patient.report["adopted"].flag();
        const auto is_present = [](const Patient& each) { return !each.last_seen; };
        const bool may_have_moved = unused && std::ranges::any_of(evidence_.patients, is_present);
        return {
            may_have_moved ? Health::Warn : Health::Fail, "missing",
            "no longer plugged in; last seen " + patient.last_seen.value_or(""),
            fmt::format("check the cable and the power supply; if it was {}removed for good, run 'tpuctl forget {}'",
                        may_have_moved ? "moved to another port or " : "", patient.name)};
    }

    /// Leaving a spare stick to another program is a fair choice.
    Concern held(std::string message) const {
        const auto is_ready = [](const Patient& each) { return each.state() == "ready"; };
        const bool wanted = patient_->report && patient_->report["adopted"].flag();
        const bool spare = !wanted && std::ranges::any_of(evidence_.patients, is_ready);
        return {spare ? Health::Warn : Health::Fail, "held", std::move(message),
                "stop that program, or have it use tpud; once initialized, tpud takes the stick 5 s after it is free"};
    }

    /// The daemon's own remedy for a bad node is to come here.
    static Concern from_daemon(const JsonView& concern) {
        const std::string& reason = concern["reason"].text();
        const std::string& message = concern["message"].text();
        if (reason == "node_absent") return node_absent(message);
        if (reason == "no_permission") return no_permission(message);
        return {from_name<Health>(concern["severity"].text()).value_or(Health::Fail), reason, message,
                concern["hint"].text()};
    }

    void describe_state(const Patient& patient) {
        const std::string state = patient.state();
        const std::string initialize = "run 'tpuctl initialize' to use it";
        const auto ails = [&](const Finding& each) {
            return each.patient == &patient && each.severity == Health::Fail;
        };
        if (state == "ready") {
            const JsonView celsius = patient.report["temperature_celsius"];
            add({Health::Ok, "ready", celsius ? fmt::format("ready, at {:.1f} °C", celsius.number()) : "ready"});
        } else if (state == "initializing" || state == "stopping") {
            add({Health::Ok, state, state});
        } else if (!state.empty() && state != "off") {
            return;
        } else if (patient.stick && patient.stick->bootloader) {
            add({Health::Ok, "bootloader", "in its bootloader (1a6e:089a), which is normal: firmware is not loaded yet",
                 initialize});
        } else if ((!patient.stick || !patient.stick->claimed()) && std::ranges::none_of(findings_, ails)) {
            add({Health::Ok, "not_initialized", "plugged in, and not in use", initialize});
        }
    }

    const Evidence& evidence_;
    const Patient* patient_ = nullptr;
    std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> diagnose(const Evidence& evidence) { return Diagnosis(evidence).take(); }

}  // namespace tpud::cli
