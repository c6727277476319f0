#include "daemon/inventory/state_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <utility>

#include "lib/base/file.hpp"
#include "lib/runtime/log.hpp"

namespace tpud {

StateFile::StateFile(EventLoop& loop, const std::string& folder) : worker_(loop, "tpud-state") {
    if (folder.empty()) return;
    make_folders(folder);
    lock_ = open_for_reading(folder);
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
        fail(Status::FailedPrecondition, "another daemon is already using the state folder {}", folder);
    }
    path_ = folder + "/state.json";
}

std::vector<DeviceRecord> StateFile::load() {
    if (path_.empty()) return {};
    try {
        written_ = text_of(read_file(path_, 4 * MiB));
        return decode_records(written_);
    } catch (const Error& error) {
        written_.clear();
        if (error.status() != Status::NotFound) keep_aside(error);
        return {};
    }
}

void StateFile::keep_aside(const Error& why) {
    const std::string_view kind = why.status() == Status::Unimplemented ? "newer" : "damaged";
    std::string aside;
    std::error_code error;
    for (int number = 1; aside.empty() || std::filesystem::exists(aside, error); ++number) {
        aside = fmt::format("{}.{}-{}", path_, kind, number);
    }
    std::filesystem::rename(path_, aside, error);
    if (error) {
        untouchable_ =
            Error(Status::FailedPrecondition, fmt::format("cannot move {} aside: {}", path_, error.message()));
    }
    load_warning_ = fmt::format("the {} state file {} was not loaded ({}); it is kept as {}, and devices start afresh",
                                kind, path_, why.message(), error ? "it is" : aside);
    log::error("{}", load_warning_);
}

void StateFile::save(const std::vector<DeviceRecord>& records, Worker::Then then) {
    if (path_.empty() || untouchable_) {
        then(untouchable_);
        return;
    }
    wanted_ = encode_records(records);
    waiting_.push_back(std::move(then));
    if (worker_.backlog() == 0) write();
}

void StateFile::write() {
    const auto finish = [this, text = wanted_, served = std::exchange(waiting_, {})](const Failure& failure) {
        if (failure && !save_failure_) log::error("{}", failure->message());
        save_failure_ = failure;
        written_ = failure ? "" : text;
        if (!waiting_.empty()) write();
        for (const Worker::Then& then : served) then(failure);
    };
    if (wanted_ == written_) {
        finish({});
    } else {
        worker_.submit([path = path_, text = wanted_] { write_file_atomically(path, bytes_of(text)); }, finish);
    }
}

std::vector<std::string> StateFile::warnings() const {
    std::vector<std::string> warnings;
    if (!load_warning_.empty()) warnings.push_back(load_warning_);
    if (const Failure& failure = untouchable_ ? untouchable_ : save_failure_) {
        warnings.push_back("choices will not outlast a restart: " + failure->message());
    }
    return warnings;
}

}  // namespace tpud
