#pragma once

#include <deque>

#include "hal/device_status.hpp"
#include "hal/job.hpp"
#include "hal/parameter_cache.hpp"
#include "hal/procedures.hpp"
#include "hal/stepper.hpp"

namespace tpud::hal {

/// Something that happened to a device, worth telling an operator.
struct Notice {
    enum class Kind { State, Fault, Reset, Thermal };

    Kind kind;
    Health severity;
    std::string reason;
    std::string message;
};

constexpr auto names_of(Notice::Kind) { return names("state", "fault", "reset", "thermal"); }

/// One device's state machine, the same for every driver. Bound to the event loop's thread, which it never blocks.
///
///     off ---> initializing ---> ready ---> stopping ---> off
///                   |            |   ^          |
///                   |            v   |          |
///                   |          recovering       |
///                   |              |            |
///                   +---------> failed <--------+
///
/// Any state becomes `missing` when the device is unplugged, and `external` when another program takes it.
///
/// Requests are served one at a time and in order, which is all that makes them safe when they race. Between
/// requests the device looks after itself: whenever its worker falls idle, advance() compares what is with what
/// should be, and takes the next step.
class Device {
public:
    struct Outcome {
        /// The request found something to do.
        bool changed;
        State state;
        Failure error;
    };

    /// Called exactly once, and never from inside the request.
    using Done = std::function<void(const Outcome&)>;

    struct Setup {
        std::string name;
        Port port;
        bool adopted = false;
        Clock clock = Clock::High;
        Policy policy;
        std::function<void(const Notice&)> on_notice = [](const Notice&) {};
        /// accepting() or in_service() may have changed. It may call run().
        Task on_progress = [] {};
    };

    Device(EventLoop& loop, Driver& driver, Setup setup);

    /// Adopts the device. Even after a failure it stays adopted, and starts once it is replugged or set free.
    void initialize(Done done);
    /// Gives the device up. Running work finishes first, unless `force` is set.
    void shutdown(bool force, Done done);
    void reset(bool force, Done done);
    void set_clock(Clock clock, Done done);
    /// Probes the device now, and acts on what that shows.
    void check(Done done);

    /// Ready, or about to be: worth waiting for.
    bool in_service() const;
    bool accepting() const;
    /// Only while accepting(). A job is never retried here: after a failure the device recovers, and that is all.
    void run(std::shared_ptr<const Job> job, std::function<void(const JobReport&)> done);
    std::size_t jobs() const { return jobs_; }
    /// As they will be once the jobs given so far have run.
    const ParameterCache& parameters() const { return parameters_; }

    /// Looks at the port again. It causes no traffic.
    void refresh();
    /// For each telemetry interval: refreshes, and probes an open device.
    void tick();
    /// The device is now at another port. Only while it is missing.
    void move_to(Port port);

    const DeviceStatus& status() const { return status_; }
    const Port& port() const { return stepper_.port(); }
    /// No request is waiting, and no step is under way.
    bool at_rest() const { return requests_.empty() && stepper_.backlog() == 0; }

private:
    struct Request {
        enum class Kind { Initialize, Shutdown, Reset, SetClock, Check };

        Kind kind;
        Done done;
        /// Its step has been taken, so what remains is to judge the result.
        bool tried = false;
        bool changed = false;
    };

    // device_requests.cpp: what callers ask for.
    void enqueue(Request request, bool force = false);
    bool serve(Request& request);
    bool serve_start(Request& request);
    bool serve_shutdown(Request& request);
    bool serve_upkeep(Request& request);
    void answer(Failure error);
    Error why_not_ready() const;

    // device_jobs.cpp: inferences.
    void finish_job(const JobReport& report);

    // device.cpp: what the device does by itself.
    void advance();
    bool follow_sighting();
    bool keep_up();
    bool due(Instant when);
    void start(PortReset port_reset);
    void started(Clock clock, const Reading& reading);
    void give_up(const Error& error);
    void park();
    void stop(State afterwards);
    void let_go();
    void probe();
    void observe(const Reading& reading);
    void suffer(const Error& error);
    void lose(const Error& error);
    void record_reset(ResetReason reason, std::string_view message);
    PortReset port_reset_unless_recent(PortReset wanted) const;
    void enter(State state);
    void notify(Notice::Kind kind, Health severity, std::string_view reason, std::string message) const;

    EventLoop& loop_;
    Driver& driver_;
    Policy policy_;
    std::function<void(const Notice&)> on_notice_;
    Task on_progress_;

    DeviceStatus status_;
    Condition condition_ = Condition::Released;
    std::deque<Request> requests_;
    bool probe_due_ = false;

    std::size_t jobs_ = 0;
    ParameterCache parameters_;
    /// The first failure of a job since the device was opened. Only the worker looks inside.
    std::shared_ptr<Failure> spoiled_;
    Instant last_tick_ = now();
    Duration busy_at_last_tick_{};

    /// The enumeration that `ready`, `recovering` or `failed` refers to. Any other means a replug.
    Enumeration enumeration_{};
    /// No automatic start before this.
    Instant retry_at_;
    /// Another program's hold has to be this far in the past.
    Instant free_at_;
    /// A transfer can report an unplugging before sysfs does, so the old enumeration is not believed until this.
    Instant gone_until_;
    Instant next_port_reset_;

    Timer alarm_;
    /// Cancels the running jobs, for a forced request.
    Timer patience_;
    Stepper stepper_;
};

}  // namespace tpud::hal
