#pragma once

#include "cli/watch/graph.hpp"
#include "cli/watch/screen.hpp"
#include "cli/watch/watcher.hpp"

namespace tpud::cli {

/// What `tpuctl top` remembers, and how it lays that out.
class Dashboard {
public:
    explicit Dashboard(std::string socket);

    /// Takes another reading. While the daemon is away the graphs get a gap, and the screen says why.
    void refresh();
    /// Moves through the devices, when there are more than fit.
    void scroll(int lines);

    std::vector<Row> lines(Extent extent);

private:
    struct History {
        Graph load{0, 1};
        Graph celsius{20, 100};
    };

    Row title(std::size_t width) const;
    std::vector<Row> device_lines(Extent room);
    std::vector<Row> concern_lines(std::size_t most) const;
    std::vector<Row> event_lines(std::size_t height) const;

    Watcher watcher_;
    Snapshot seen_;
    std::optional<Error> trouble_;
    std::map<std::string, History> histories_;
    std::size_t first_device_ = 0;
};

}  // namespace tpud::cli
