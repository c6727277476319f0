#include "lib/recording/merge.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <map>

#include "lib/base/error.hpp"
#include "lib/recording/file_set.hpp"
#include "lib/recording/renumber.hpp"
#include "lib/recording/timeline_file.hpp"

namespace tpud::recording {
namespace {

constexpr std::size_t most_damage_listed = 100;

/// One file set, and what its devices have become.
struct Source {
    std::string folder;
    std::string prefix;
    std::map<std::int32_t, Device> by_id;
    std::map<std::string, Device> by_name;
};

std::vector<Source> find_sources(const std::vector<std::string>& folders) {
    std::vector<Source> sources;
    std::set<std::filesystem::path> seen;
    for (const std::string& folder : folders) {
        const std::vector<std::string> prefixes = find_file_sets(folder);
        if (prefixes.empty()) fail(Status::NotFound, "{} holds no recording: it has no tfdbg2 files", folder);
        if (!seen.insert(std::filesystem::canonical(folder)).second) {
            fail(Status::InvalidArgument, "{} is named twice, which would double its executions", folder);
        }
        for (const std::string& prefix : prefixes) sources.push_back({folder, prefix});
    }
    return sources;
}

/// /host:camera/device:TPU:0 becomes /host:camera#2/device:TPU:0.
std::string numbered(std::string name, int number) {
    const std::size_t device = name.find("/device:", 1);
    return name.insert(std::min(device, name.size()), fmt::format("#{}", number));
}

/// A file that is being read, one event ahead.
class Cursor {
public:
    Cursor(Source& from, Part part, const OnDamage& on_damage)
        : source(&from), reader_(path_of(from.prefix, part), on_damage) {
        advance();
    }

    void advance() {
        while ((event = reader_.next()) && !attempt([this] { facts = facts_of(*event); })) continue;
    }

    /// False, once it has been reported, if `decode` finds the event malformed.
    bool attempt(const auto& decode) const {
        try {
            decode();
            return true;
        } catch (const Error& error) {
            if (error.status() != Status::InvalidArgument) throw;
            reader_.complain(error.message());
            return false;
        }
    }

    Source* source;
    /// Empty at the end.
    std::optional<std::string> event;
    EventFacts facts;

private:
    RecordReader reader_;
};

class Merger {
public:
    Merger(const std::string& folder, std::vector<Source> sources)
        : sources_(std::move(sources)), files_(folder), timeline_(folder) {}

    MergeReport run() && {
        for (Source& source : sources_) reserve_devices(source);
        for (Source& source : sources_) copy_declarations(source);
        report_.executions = interleave(Part::Execution);
        interleave(Part::GraphExecutionTraces);
        files_.flush();

        for (const Source& source : sources_) {
            if (&source == sources_.data() || (&source - 1)->folder != source.folder) copy_timeline(source);
        }
        timeline_.flush();
        return std::move(report_);
    }

private:
    /// So that a device which has to change never takes what a later one could have kept.
    void reserve_devices(Source& source) {
        for (Cursor cursor(source, Part::Graphs, [](const std::string&) {}); cursor.event; cursor.advance()) {
            if (!cursor.facts.device) continue;
            reserved_ids_.insert(cursor.facts.device->id);
            reserved_names_.insert(cursor.facts.device->name);
        }
    }

    const Device& declare(Source& source, const Device& original) {
        Device merged = original;
        if (!ids_.insert(merged.id).second) {
            while (reserved_ids_.contains(spare_id_) || !ids_.insert(spare_id_).second) ++spare_id_;
            merged.id = spare_id_;
        }
        if (!names_.insert(merged.name).second) {
            int number = 2;
            do {
                merged.name = numbered(original.name, number++);
            } while (reserved_names_.contains(merged.name) || !names_.insert(merged.name).second);
        }
        files_.add(merged);
        report_.devices.push_back({source.folder, original, merged});
        source.by_name[original.name] = merged;
        // Of two with one id in a set, the last wins, as in TensorFlow's reader.
        return source.by_id[original.id] = merged;
    }

    void copy_declarations(Source& source) {
        for (const Part part : {Part::Metadata, Part::SourceFiles, Part::StackFrames, Part::Graphs}) {
            for (Cursor cursor(source, part, on_damage_); cursor.event; cursor.advance()) {
                if (cursor.facts.device) {
                    declare(source, *cursor.facts.device);
                } else if (part != Part::Metadata) {
                    files_.add_event(part, *cursor.event);
                }
            }
        }
    }

    Renumbering renumbering_for(Source& source) {
        const auto device_id = [this, &source](std::int32_t id) {
            if (const auto known = source.by_id.find(id); known != source.by_id.end()) return known->second.id;
            on_damage_(fmt::format("{} does not declare device {}", path_of(source.prefix, Part::Graphs), id));
            return declare(source, {fmt::format("/device:UNKNOWN:{}", id), id}).id;
        };
        const auto device_name = [&source](const std::string& name) {
            const auto known = source.by_name.find(name);
            return known == source.by_name.end() ? name : known->second.name;
        };
        // Each source gets a residue of its own, which needs no table however long the recordings are.
        const auto tensor_id = [this, index = static_cast<std::uint64_t>(&source - sources_.data())](std::int64_t id) {
            return static_cast<std::int64_t>(static_cast<std::uint64_t>(id) * sources_.size() + index);
        };
        return {device_id, device_name, tensor_id};
    }

    std::size_t interleave(Part part) {
        std::vector<Cursor> cursors;
        cursors.reserve(sources_.size());
        for (Source& source : sources_) cursors.emplace_back(source, part, on_damage_);

        for (std::size_t count = 0;;) {
            std::erase_if(cursors, [](const Cursor& cursor) { return !cursor.event; });
            if (cursors.empty()) return count;
            Cursor& next = *std::ranges::min_element(cursors, {}, [](const Cursor& c) { return c.facts.wall_time; });
            std::string event;
            if (next.attempt([&] { event = renumber(*next.event, renumbering_for(*next.source)); })) {
                files_.add_event(part, event);
                ++count;
            }
            next.advance();
        }
    }

    void copy_timeline(const Source& source) {
        // TensorFlow's own recordings have none.
        if (!std::filesystem::exists(timeline_path(source.folder))) return;
        std::map<Json, int> processes;
        const auto copy = [&](Json& event) {
            const auto [process, is_new] = processes.try_emplace(event["pid"], processes_ + 1);
            if (is_new) ++processes_;
            event["pid"] = process->second;
            if (event["name"] == "process_name") relabel(event["args"], source);
            timeline_.add(event.dump(-1, ' ', false, Json::error_handler_t::replace));
        };
        read_timeline(source.folder, copy, on_damage_);
    }

    static void relabel(Json& process, const Source& source) {
        const auto device = source.by_name.find(process.value("device_name", ""));
        if (device == source.by_name.end()) {
            process["name"] = fmt::format("{} in {}", process.value("name", ""), source.folder);
            return;
        }
        process["name"] = process["device_name"] = device->second.name;
        process["device_id"] = device->second.id;
    }

    std::vector<Source> sources_;
    FileSetWriter files_;
    TimelineWriter timeline_;
    MergeReport report_;
    OnDamage on_damage_ = [this](std::string message) {
        if (report_.damage.size() < most_damage_listed) report_.damage.push_back(std::move(message));
    };

    std::set<std::int32_t> reserved_ids_, ids_;
    std::set<std::string> reserved_names_, names_;
    std::int32_t spare_id_ = 1;
    int processes_ = 0;
};

}  // namespace

MergeReport merge(const std::string& folder, const std::vector<std::string>& sources) {
    return Merger(folder, find_sources(sources)).run();
}

}  // namespace tpud::recording
