#include "daemon/daemon.hpp"

#include <csignal>

#include "daemon/collectives/groups.hpp"
#include "daemon/debug/debug_feed.hpp"
#include "daemon/drivers.hpp"
#include "daemon/iterators/iterators.hpp"
#include "daemon/memory/tensor_exchange.hpp"
#include "daemon/methods/methods.hpp"
#include "daemon/scheduler/scheduler.hpp"
#include "daemon/server/impatience.hpp"
#include "daemon/supervisor.hpp"
#include "daemon/usage/ledger.hpp"
#include "daemon/usage/run_statistics.hpp"
#include "lib/base/text.hpp"
#include "lib/base/version.hpp"

namespace tpud {
namespace {

/// Owns the parts and joins them up. Each depends only on those above it.
class Daemon {
public:
    explicit Daemon(const Config& config) : config_(config) {
        add_status_methods(methods_, inventory_, state_, server_);
        add_lifecycle_methods(methods_, inventory_);
        add_device_methods(methods_, inventory_);
        add_firmware_method(methods_, inventory_, drivers_, firmware_worker_);
        add_sim_method(methods_, inventory_);
        add_event_methods(methods_, events_, server_);
        add_client_methods(methods_, ledger_, server_, events_);
        add_metrics_method(methods_, inventory_, scheduler_, statistics_);
        add_model_methods(methods_, {inventory_, models_, tensors_, scheduler_});
        add_memory_methods(methods_, shared_memory_);
        add_iterator_methods(methods_, iterators_);
        add_collective_methods(methods_, groups_, inventory_, tensors_);
        add_debug_methods(methods_, debug_feed_, inventory_);
        add_discovery_method(methods_);
    }

    void run() {
        // A terminal that closes must not cut a transfer short, but nohup is to be obeyed.
        if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) hang_up_.emplace(loop_, SIGHUP, [this] { stop(); });
        inventory_.start();
        log::info("tpud {} is ready, with {}", version(),
                  counted(inventory_.select({}).size(), config_.simulate ? "simulated device" : "device"));
        supervisor_.ready();
        loop_.run();
        leaving_.emplace(2ms);
    }

private:
    void stop() {
        if (inventory_.parking()) return;
        log::info("stopping");
        Supervisor::stopping();
        server_.stop_accepting();
        inventory_.park([this] {
            server_.close_all({Status::Unavailable, "the daemon is stopping"});
            loop_.stop();
        });
    }

    const Config& config_;
    /// Outlasts the other parts, whose end closes what is left of clients' descriptors on this thread.
    std::optional<Impatience> leaving_;
    EventLoop loop_;
    SignalWatch terminate_{loop_, SIGTERM, [this] { stop(); }};
    SignalWatch interrupt_{loop_, SIGINT, [this] { stop(); }};
    std::optional<SignalWatch> hang_up_;
    Supervisor supervisor_{loop_};

    MemoryBudget memory_{config_.limits};
    MethodTable methods_;
    Server server_{loop_, config_, open_listeners(config_), methods_, memory_};

    EventLog events_;
    StateFile state_{loop_, config_.state_dir};
    Inventory::Drivers drivers_ = make_drivers(config_);
    Worker firmware_worker_{loop_, "tpud-firmware"};
    Inventory inventory_{loop_, config_, events_, state_, drivers_};

    HandleContext handle_context_{loop_, config_.limits, memory_, server_};
    SharedMemory shared_memory_{handle_context_};
    TensorExchange tensors_{shared_memory_, memory_};
    ModelStore models_{handle_context_};
    Iterators iterators_{handle_context_, inventory_, tensors_};
    Scheduler scheduler_{loop_, config_.limits, inventory_, server_};
    collectives::Groups groups_{handle_context_, inventory_, shared_memory_};
    DebugFeed debug_feed_{loop_, server_, inventory_, events_, scheduler_};
    Ledger ledger_{server_, scheduler_};
    RunStatistics statistics_{scheduler_};
};

}  // namespace

void run_daemon(const Config& config) { Daemon(config).run(); }

}  // namespace tpud
