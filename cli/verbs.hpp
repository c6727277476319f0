#pragma once

#include "cli/session.hpp"
#include "lib/options/command_line.hpp"

namespace tpud::cli {

using Action = std::function<ExitCode(Session&)>;

/// Where a verb declares itself. After the parse, `chosen` holds the action of the one that was named.
class Verbs {
public:
    template <typename Arguments>
    struct Declared {
        options::Command command;
        Arguments& arguments;
    };

    Verbs(const options::Command& parent, Action& chosen) : parent_(parent), chosen_(chosen) {}

    options::Command add(const std::string& name, const std::string& help, Action action) const {
        const options::Command command = parent_.verb(name, help);
        command.on_chosen([&chosen = chosen_, action = std::move(action)] { chosen = action; });
        return command;
    }

    /// For a verb with arguments, which the caller goes on to bind to options.
    template <typename Arguments>
    Declared<Arguments> add(const std::string& name, const std::string& help,
                            ExitCode (*run)(Session&, const Arguments&)) const {
        const auto arguments = std::make_shared<Arguments>();
        return {add(name, help, Action([run, arguments](Session& session) { return run(session, *arguments); })),
                *arguments};
    }

    /// For the first word of verbs such as `sim inject`.
    Verbs group(const std::string& name, const std::string& help) const {
        const options::Command command = parent_.verb(name, help);
        command.require_verb();
        return {command, chosen_};
    }

private:
    options::Command parent_;
    Action& chosen_;
};

/// What tpuctl does with no verb.
ExitCode show_summary(Session& session);

// Each is in its own file under verbs/.
void add_bench(const Verbs& verbs);
void add_call(const Verbs& verbs);
void add_debug(const Verbs& verbs);
void add_debug_merge(const Verbs& verbs);
void add_debug_record(const Verbs& verbs);
void add_doctor(const Verbs& verbs);
void add_events(const Verbs& verbs);
void add_evict(const Verbs& verbs);
void add_exec(const Verbs& verbs);
void add_firmware(const Verbs& verbs);
void add_forget(const Verbs& verbs);
void add_health(const Verbs& verbs);
void add_initialize(const Verbs& verbs);
void add_inspect(const Verbs& verbs);
void add_list(const Verbs& verbs);
void add_metrics(const Verbs& verbs);
void add_ps(const Verbs& verbs);
void add_reset(const Verbs& verbs);
void add_run(const Verbs& verbs);
void add_set(const Verbs& verbs);
void add_shutdown(const Verbs& verbs);
void add_sim(const Verbs& verbs);
void add_status(const Verbs& verbs);
void add_top(const Verbs& verbs);
void add_wait(const Verbs& verbs);

}  // namespace tpud::cli
