#pragma once

#include "daemon/scheduler/conduct.hpp"
#include "daemon/scheduler/fair_queue.hpp"

namespace tpud {

/// Decides which waiting run a device takes next.
///
/// The fairest choice is the lane that has been served least. But changing a device's model costs an upload, several
/// times as long as a run, so fairness bends in two ways, each by a few uploads' time at most: a run waits for a
/// device that has its parameters already, and a device keeps to one model for a stint.
class Placement {
public:
    struct Choice {
        /// Null if the device is to take nothing now.
        RunPtr run;
        /// If so, when that may change by itself.
        Instant ask_again = Instant::max();
    };

    Placement(const Inventory& inventory, const FairQueue& queue, const Conduct& conduct)
        : inventory_(inventory), queue_(queue), conduct_(conduct) {}

    Choice choose(const KnownDevice& device) const;

    /// What a choice would cost: nothing, an upload, or an upload and another model's place.
    static int upheaval(const KnownDevice& device, const Run& run);

    /// Before the device is given the run.
    void starting(const KnownDevice& device, const Run& run);
    void finished(const KnownDevice& device, const Lane& lane);

private:
    struct Stint {
        Instant began;
        /// What it would cost to bring the stint's model back.
        Duration upload{};
        Instant last_finished;
        /// How soon the client that it last served tends to ask again.
        Duration think_time{};
    };

    struct Candidate {
        const Lane* lane = nullptr;
        RunPtr run;
        /// Set once its model has been passed over for too long, which outranks fairness.
        Instant neglected_since = Instant::max();

        explicit operator bool() const { return lane != nullptr; }
        void offer(const Candidate& other);
    };

    struct Survey {
        /// The best that needs no change of model, and the best that does.
        Candidate staying;
        Candidate changing;
        Instant ask_again = Instant::max();
    };

    Survey survey(const KnownDevice& device) const;
    Instant stops_waiting_for_others(const KnownDevice& device, const Run& run) const;
    Instant neglected_since(const Run& run) const;
    Stint stint_of(const KnownDevice& device) const;

    const Inventory& inventory_;
    const FairQueue& queue_;
    const Conduct& conduct_;
    std::map<DeviceId, Stint> stints_;
};

}  // namespace tpud
