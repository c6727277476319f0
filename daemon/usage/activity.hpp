#pragma once

#include <array>
#include <map>

#include "daemon/scheduler/run.hpp"

namespace tpud {

/// Results, and the device time that they took.
struct Work {
    std::uint64_t inferences = 0;
    Duration time{};

    Work& operator+=(const Work& more);
};

/// What a client, or several taken together, has lately asked of the devices. Its size has a bound.
class Activity {
public:
    static constexpr Duration window = 10s;

    struct ModelUse {
        std::optional<std::string> name;
        Instant last;
    };

    void record(const Attempt& attempt, Instant when);
    void merge(const Activity& other);

    /// Within span(when).
    Work recent(Instant when) const;
    /// How far back recent() looks: the window, and the part of a second that has passed since.
    static Duration span(Instant when);
    bool idle(Instant when) const { return recent(when).time == 0s; }

    std::vector<std::string> recent_devices(Instant when) const;
    /// By handle. The latest stays however long ago it ran, since cameras fall quiet.
    std::map<std::string, ModelUse> recent_models(Instant when) const;

private:
    struct Slot {
        std::int64_t second = 0;
        Work work;
    };

    void add(std::int64_t second, const Work& work);
    void note_model(const std::string& handle, const std::optional<std::string>& name, Instant when);

    std::array<Slot, window / 1s + 1> slots_{};
    std::map<std::string, Instant> devices_;
    std::map<std::string, ModelUse> models_;
};

}  // namespace tpud
