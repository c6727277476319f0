#include "lib/delegate/remote_model.hpp"

#include <algorithm>

namespace tpud::delegate {
namespace {

/// Enough to keep several devices busy with one batch.
constexpr std::size_t most_in_flight = 8;

}  // namespace

struct RemoteModel::Link {
    explicit Link(const std::string& socket) : client(socket), channel(client) {}

    bool inherited() const { return ::getpid() != owner; }

    pid_t owner = ::getpid();
    client::Client client;
    client::TensorChannel channel;
    std::optional<client::Model> model;
};

/// A child leaves its parent's link as it is. It must not say goodbye on that connection, nor even close it: a program
/// that detaches itself closes every descriptor, and the numbers then pass to other files.
void RemoteModel::HangUp::operator()(Link* link) const {
    if (!link->inherited()) delete link;
}

RemoteModel::RemoteModel(Target target, ByteView file, std::string name)
    : target_(std::move(target)), file_(file), name_(std::move(name)) {
    Vigil vigil(target_.settings.start);
    persist(vigil, [&](Link& link) { signature_ = {link.model->inputs(), link.model->outputs()}; });
}

// The model is not unloaded: the next process finds it on the device, and it expires if none comes.
RemoteModel::~RemoteModel() = default;

void RemoteModel::persist(Vigil& vigil, const std::function<void(Link&)>& work) {
    vigil.persist([&] {
        // A failure takes the link with it, so no late reply can ever meet a later request.
        LinkPtr link = std::move(link_);
        if (!link || link->inherited()) {
            await_device(target_.settings, target_.choice(), vigil);
            link = LinkPtr(new Link(target_.settings.socket));
        }
        vigil.limit(link->client);
        if (!link->model) link->model = client::Model::from_bytes(link->channel, file_, name_);
        work(*link);
        link_ = std::move(link);
    });
}

void RemoteModel::run(const Batch& batch) {
    const Settings& settings = target_.settings;
    client::RunOptions options;
    if (target_.device) options.devices = {*target_.device};

    Vigil vigil(settings.invoke);
    std::size_t done = 0;
    persist(vigil, [&](Link& link) {
        for (std::deque<client::Model::Pending> in_flight; done < batch.rows; in_flight.pop_front()) {
            // The daemon's own timeout comes first, since it can say what the run was waiting for.
            options.timeout = std::chrono::ceil<std::chrono::milliseconds>(
                std::max<Duration>(vigil.deadline() - now(), settings.invoke.grace / 2));
            while (in_flight.size() < std::min(most_in_flight, batch.rows - done)) {
                in_flight.push_back(link.model->start(batch.inputs(done + in_flight.size()), options));
            }
            const client::RunResult result = link.model->finish(in_flight.front());
            settings.check_genuine(result.device, result.simulated);
            batch.take(done++, result.outputs);
            vigil.renew();
            vigil.limit(link.client);
        }
    });
}

}  // namespace tpud::delegate
