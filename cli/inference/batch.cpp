#include "cli/inference/batch.hpp"

#include <algorithm>
#include <deque>
#include <variant>

#include "cli/inference/files.hpp"
#include "cli/inference/presenter.hpp"
#include "cli/inference/progress.hpp"
#include "lib/dataset/ordered_map.hpp"

namespace tpud::cli {
namespace {

/// Results are taken in order, so with fewer, one slow run would leave the other devices idle.
constexpr std::size_t runs_for_each_device = 4;
constexpr std::size_t most_bytes_in_flight = 128 * MiB;

std::size_t window_for(Job& job) {
    std::size_t bytes = job.model().inputs()[0].spec.byte_size();
    for (const client::TensorInfo& output : job.model().outputs()) bytes += output.spec.byte_size();
    const std::size_t wanted = runs_for_each_device * job.arguments().target.count_ready(job.daemon());
    return std::clamp<std::size_t>(most_bytes_in_flight / bytes, 1, wanted);
}

void write_error(JsonWriter& json, const Error& error) {
    rpc::write_error(json.key("error"), rpc::code_for(error), error);
}

/// Prints each file's result as it comes: a line of text, or a line of one JSON document.
class Report {
public:
    Report(Job& job, const std::vector<InputFile>& files, bool json)
        : presenter_(job.model(), job.arguments().top_or(1), job.arguments().labels),
          with_outputs_(job.arguments().output.empty() && !presenter_.ranks()),
          json_(json),
          progress_(files.size()) {
        for (const InputFile& file : files) path_width_ = std::max(path_width_, file.path.size());
    }

    void add(const InputFile& file, const client::RunResult& result) {
        progress_.clear();
        if (json_) {
            print_entry(file, [&](JsonWriter& json) { presenter_.write(json, result, with_outputs_); });
        } else {
            print_line({fmt::format("{:<{}}  ", file.path, path_width_), presenter_.summary(result)});
        }
        ++succeeded_;
        advance();
    }

    void add(const InputFile& file, const Error& error) {
        progress_.clear();
        if (json_) {
            print_entry(file, [&](JsonWriter& json) { write_error(json, error); });
        } else {
            complain(error.message(), error.hint());
        }
        ++failed_;
        advance();
    }

    /// Once a JSON document has been begun, an error has to become part of it.
    bool has_open_document() const { return json_ && succeeded_ + failed_ > 0; }

    ExitCode finish(const std::optional<Error>& ended_by = {}) {
        progress_.clear();
        const bool success = failed_ == 0 && !ended_by;
        if (json_) {
            JsonWriter json("],");
            json.field("success", success).field("succeeded", succeeded_).field("failed", failed_);
            if (ended_by) write_error(json, *ended_by);
            print_json(json.text() + "}");
        } else if (!success) {
            complain(fmt::format("{} of {} could not be used", failed_, counted(succeeded_ + failed_, "file")));
        }
        if (ended_by) return exit_code_for(*ended_by);
        return success ? ExitCode::Done : ExitCode::Failed;
    }

private:
    void print_entry(const InputFile& file, const auto& write_rest) {
        JsonWriter json(has_open_document() ? "," : R"({"results":[)");
        json.object([&] { write_rest(json.field("file", file.path)); });
        print_json(json.text());
    }

    void advance() {
        flush_output();
        progress_.advance();
    }

    Presenter presenter_;
    bool with_outputs_;
    bool json_;
    Progress progress_;
    std::size_t path_width_ = 0;
    std::size_t succeeded_ = 0;
    std::size_t failed_ = 0;
};

struct Started {
    Tensor input;
    client::Model::Pending pending;
};

void run_files(Job& job, const std::vector<InputFile>& files, Report& report) {
    client::Model& model = job.model();
    const client::RunOptions options = job.arguments().target.run_options();
    const std::size_t threads = std::min(dataset::ThreadPool::size_for(job.arguments().threads), files.size());
    dataset::OrderedMap<Tensor> inputs(files.size(), threads,
                                       [&](std::size_t i) { return job.read(files[i].path, model.inputs()[0]); });

    const auto start_next = [&]() -> std::variant<Started, Error> {
        Tensor input;
        try {
            input = *inputs.next();
        } catch (const std::exception&) {
            return Error::current();
        }
        return Started{input, model.start({&input, 1}, options)};
    };

    const std::size_t window = window_for(job);
    std::deque<std::variant<Started, Error>> in_flight;
    for (std::size_t started = 0; const InputFile& file : files) {
        for (; started < files.size() && in_flight.size() < window; ++started) in_flight.push_back(start_next());
        if (const auto* run = std::get_if<Started>(&in_flight.front())) {
            const client::RunResult result = model.finish(run->pending);
            job.save(file.name + '.', {&run->input, 1}, result);
            report.add(file, result);
        } else {
            report.add(file, std::get<Error>(in_flight.front()));
        }
        in_flight.pop_front();
    }
}

}  // namespace

ExitCode run_batch(Job& job, bool json) {
    const std::vector<InputFile> files = list_inputs(job.arguments().inputs, job.arguments().output);
    if (files.empty()) fail(Status::NotFound, "there are no files in {}", join(job.arguments().inputs));
    Report report(job, files, json);
    try {
        run_files(job, files, report);
    } catch (const Error& error) {
        if (!report.has_open_document()) throw;
        return report.finish(error);
    }
    return report.finish();
}

}  // namespace tpud::cli
