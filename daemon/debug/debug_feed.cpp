#include "daemon/debug/debug_feed.hpp"

#include <algorithm>
#include <utility>

#include "lib/tensor/health.hpp"
#include "lib/tensor/json_encode.hpp"

namespace tpud {
namespace {

/// These bound one batch. Another may be with the worker.
constexpr std::size_t most_events = 1024;
constexpr std::size_t most_held_bytes = 16 * MiB;
constexpr Duration batching_delay = 2ms;

void describe_output(JsonWriter& json, const Tensor& output) {
    encode_spec(json, output.spec);
    const TensorHealth health = health_of(output);
    json.key("health").object([&] {
        for (std::size_t i = 0; i < health.size(); ++i) json.field(enum_names<ValueClass>.at(i), health.at(i));
    });
}

}  // namespace

DebugFeed::DebugFeed(EventLoop& loop, Server& server, const Inventory& inventory, EventLog& events,
                     Scheduler& scheduler)
    : inventory_(inventory), batching_(loop, [this] { hand_over(); }), worker_(loop, "tpud-debug") {
    server.on_departure([this](const Peer& peer) { subscribers_.erase(peer.id); });
    scheduler.on_attempt([this](const Attempt& attempt) {
        if (!subscribers_.empty()) observe(attempt);
    });
    events.listen([this](const Event& event) {
        if (!subscribers_.empty()) observe(event);
    });
}

void DebugFeed::subscribe(const std::shared_ptr<Connection>& connection, Devices devices) {
    if (subscribers_.contains(connection->peer().id)) {
        fail(Status::FailedPrecondition, "this connection has subscribed already");
    }
    if (subscribers_.empty()) wall_clock_lead_ = wall_now().time_since_epoch() - now().time_since_epoch();
    subscribers_[connection->peer().id] = std::make_shared<Subscriber>(Subscriber{connection, std::move(devices)});
    connection->keep_open();
}

void DebugFeed::unsubscribe(ClientId client, std::function<void(std::uint64_t)> then) {
    const auto leaving = subscribers_.extract(client);
    if (!leaving) fail(Status::FailedPrecondition, "this connection has not subscribed");
    hand_over();
    worker_.submit([] {},
                   [this, subscriber = leaving.mapped(), then = std::move(then)](const Failure&) {
                       then(subscriber->dropped);
                       if (!descriptions_.empty()) batching_.start(batching_delay);
                   });
}

std::int64_t DebugFeed::microseconds(Instant time) const { return (time.time_since_epoch() + wall_clock_lead_) / 1us; }

DebugFeed::Audience DebugFeed::audience_for(const KnownDevice& device, std::optional<UserId> owner) const {
    Audience audience;
    for (const auto& [id, subscriber] : subscribers_) {
        const Peer& peer = subscriber->connection->peer();
        const bool allowed = !owner || *owner == peer.user || peer.administrator;
        const bool wanted =
            subscriber->devices.empty() || std::ranges::count(subscriber->devices, &device, &DevicePtr::get) > 0;
        if (allowed && wanted) audience.push_back(subscriber);
    }
    return audience;
}

void DebugFeed::observe(const Attempt& attempt) {
    const Run& run = attempt.run;
    const hal::JobReport& report = attempt.report;
    Audience audience = audience_for(attempt.device, run.peer.user);
    if (audience.empty()) return;

    std::vector<Tensor> outputs = report.failure ? std::vector<Tensor>() : run.outputs;
    std::size_t bytes = 0;
    for (const Tensor& output : outputs) bytes += output.bytes.size();
    const Instant uploaded = report.began + report.upload.value_or(0s);
    const std::array times{microseconds(run.submitted), microseconds(report.began), microseconds(uploaded),
                           microseconds(report.failure ? now() : uploaded + report.execution)};

    enqueue(std::move(audience), bytes,
            [device = attempt.device.names, peer = run.peer, name = run.loaded->name, digest = run.model().digest(),
             times, with_upload = report.upload.has_value(), failure = report.failure,
             outputs = std::move(outputs)](JsonWriter& json) {
                json.field("type", "run").key("device").object([&] { write_names(json, device); });
                json.key("client").object([&] {
                    json.field("id", static_cast<std::uint64_t>(peer.id)).field("uid", static_cast<uid_t>(peer.user));
                    json.field("pid", peer.pid).field("process", peer.process);
                });
                json.key("model").object([&] { json.field("name", name).field("sha256", to_hex(digest)); });
                json.field("queued_us", times[0]).field("began_us", times[1]);
                if (with_upload) json.field("uploaded_us", times[2]);
                json.field("time_us", times[3]);
                if (failure) json.field("error", failure->message());
                json.key("outputs").objects(outputs, [&](const Tensor& output) { describe_output(json, output); });
            });
}

void DebugFeed::observe(const Event& event) {
    if (!event.device) return;
    const auto named = [&](const DevicePtr& each) { return each->names.name == event.device->name; };
    const auto device = std::ranges::find_if(inventory_.all(), named);
    if (device == inventory_.all().end()) return;

    enqueue(audience_for(**device, std::nullopt), 0,
            [event, names = (*device)->names, time = microseconds(now())](JsonWriter& json) {
                json.field("type", event.type).key("device").object([&] { write_names(json, names); });
                json.field("time_us", time).field("state", event.device->state);
                json.field("reason", event.reason).field("message", event.message);
            });
}

void DebugFeed::enqueue(Audience audience, std::size_t held_bytes, Call::WriteMembers describe) {
    if (audience.empty()) return;
    const auto full = [this] { return descriptions_.size() >= most_events || held_bytes_ >= most_held_bytes; };
    if (full() && worker_.backlog() == 0) hand_over();
    if (full()) {
        for (const SubscriberPtr& subscriber : audience) ++subscriber->dropped;
        return;
    }
    audiences_.push_back(std::move(audience));
    descriptions_.push_back(std::move(describe));
    held_bytes_ += held_bytes;
    if (worker_.backlog() == 0 && !batching_.active()) batching_.start(batching_delay);
}

void DebugFeed::hand_over() {
    batching_.stop();
    held_bytes_ = 0;
    const auto texts = std::make_shared<std::vector<std::string>>();
    const auto write = [texts, descriptions = std::exchange(descriptions_, {})] {
        for (const Call::WriteMembers& describe : descriptions) {
            JsonWriter json;
            texts->push_back(json.object([&] { describe(json); }).take());
        }
    };
    worker_.submit(write, [this, texts, audiences = std::exchange(audiences_, {})](const Failure&) {
        deliver(audiences, *texts);
        if (!descriptions_.empty()) batching_.start(batching_delay);
    });
}

/// There are fewer texts than audiences if the worker failed.
void DebugFeed::deliver(const std::vector<Audience>& audiences, const std::vector<std::string>& texts) {
    std::map<Subscriber*, std::vector<std::string_view>> shares;
    for (std::size_t i = 0; i < audiences.size(); ++i) {
        for (const SubscriberPtr& subscriber : audiences[i]) {
            if (i < texts.size()) {
                shares[subscriber.get()].push_back(texts[i]);
            } else {
                ++subscriber->dropped;
            }
        }
    }
    for (const auto& share : shares) {
        Subscriber& subscriber = *share.first;
        const bool sent = subscriber.connection->notify("debug", [&](JsonWriter& json) {
            json.field("dropped", subscriber.dropped).key("events").array([&] {
                for (const std::string_view text : share.second) json.raw(text);
            });
        });
        if (!sent) subscriber.dropped += share.second.size();
    }
}

}  // namespace tpud
