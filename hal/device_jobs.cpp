// The part of Device that runs inferences.

#include "hal/device.hpp"
#include "hal/fault.hpp"

namespace tpud::hal {
namespace {

/// One running and one right behind it, so that the device never waits for the loop.
constexpr std::size_t pipeline_depth = 2;
/// Covers computing as well, which files do not tell us about, and which takes eight times longer at the lowest clock.
constexpr int transfer_allowance = 6;
constexpr Duration longest_run = 120s;
constexpr Duration short_wait = 2s;

void run_on(Hardware& hardware, const Job& job, bool upload, const Deadline& deadline, JobReport& report) {
    report.started = true;
    report.began = now();
    if (upload) {
        hardware.upload(*job.model, deadline);
        report.upload = now() - report.began;
    }
    std::vector<ByteView> inputs;
    inputs.reserve(job.inputs.size());
    for (const Tensor& input : job.inputs) inputs.push_back(input.bytes);
    hardware.execute(*job.model, inputs, job.outputs, deadline);
    report.execution = now() - report.began - report.upload.value_or(0s);
}

}  // namespace

bool Device::in_service() const {
    if (!status_.adopted) return false;
    if (status_.state == State::Recovering) return !status_.thermal.must_park() && retry_at_ < now() + short_wait;
    return status_.state == State::Ready || status_.state == State::Initializing;
}

bool Device::accepting() const {
    return status_.state == State::Ready && requests_.empty() && !probe_due_ && stepper_.backlog() == jobs_ &&
           jobs_ < pipeline_depth;
}

void Device::run(std::shared_ptr<const Job> job, std::function<void(const JobReport&)> done) {
    if (!accepting()) fail(Status::Internal, "a device that is {} was given work", name_of(status_.state));

    const Link link = status_.sighting->link;
    const bool upload = parameters_.admit(*job->model, job->user);
    const Duration expected =
        expected_transfers(*job->model, link) + (upload ? expected_upload(*job->model, link) : 0s);
    const auto report = std::make_shared<JobReport>();
    ++jobs_;
    stepper_.take(
        std::min(policy_.run + transfer_allowance * expected, longest_run),
        [job = std::move(job), upload, report, spoiled = spoiled_](Hardware& hardware, const Deadline& deadline) {
            if (*spoiled) throw Error(**spoiled);
            try {
                run_on(hardware, *job, upload, deadline, *report);
            } catch (const std::exception&) {
                *spoiled = Error::current();
                throw;
            }
        },
        [this, report, done = std::move(done), began = now()](const Failure& failure) {
            // A stuck worker may yet write to its report.
            const bool stuck = failure && cause_of(*failure) == Cause::Stuck;
            JobReport result = stuck ? JobReport{.started = condition_ == Condition::Open, .began = began} : *report;
            result.failure = failure;
            finish_job(result);
            done(result);
            accepting() ? on_progress_() : advance();
        });
}

void Device::finish_job(const JobReport& report) {
    if (--jobs_ == 0) patience_.stop();
    if (report.failure) {
        suffer(*report.failure);
        return;
    }
    status_.busy += report.execution + report.upload.value_or(0s);
    status_.resets.forgive();
    ++status_.inferences;
    if (report.upload) ++status_.uploads;
}

}  // namespace tpud::hal
