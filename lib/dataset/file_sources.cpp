#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>

#include "lib/base/text.hpp"
#include "lib/dataset/sources.hpp"
#include "lib/tensor/npy.hpp"

namespace tpud::dataset {
namespace {

/// The most that one system call reads, so that a stop is noticed even on a slow disk.
constexpr std::size_t longest_read = 4 * MiB;

std::uint64_t regular_file_size(const UniqueFd& file) {
    struct stat facts{};
    if (::fstat(file.get(), &facts) != 0) fail_errno("cannot examine the file");
    if (!S_ISREG(facts.st_mode)) {
        fail(Status::InvalidArgument, "the descriptor must be a regular file, not a pipe, socket, folder or device");
    }
    const int flags = ::fcntl(file.get(), F_GETFL);
    if ((flags & O_PATH) != 0 || (flags & O_ACCMODE) == O_WRONLY) {
        fail(Status::InvalidArgument, "the file is not open for reading");
    }
    return static_cast<std::uint64_t>(facts.st_size);
}

/// Reads at least one byte.
std::size_t read_some(const UniqueFd& file, std::span<const iovec> pieces, std::uint64_t offset) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        ::preadv(file.get(), pieces.data(), static_cast<int>(pieces.size()), static_cast<off_t>(offset)));
    if (got < 0) fail_errno("cannot read the file");
    if (got == 0) fail(Status::FailedPrecondition, "the file has shrunk, and no longer has byte {}", offset);
    return static_cast<std::size_t>(got);
}

/// The file is read and never mapped: a mapped file that shrinks would kill the process.
class FileRecords final : public Dataset {
public:
    FileRecords(UniqueFd file, const TensorSpec& record, std::uint64_t count, std::uint64_t start, bool big_endian)
        : Dataset({.components = {record}, .size = count}),
          file_(std::move(file)),
          record_(record),
          record_bytes_(record.byte_size()),
          start_(start),
          big_endian_(big_endian) {}

    Shortfalls read(std::span<Pick> picks, const Target& target) const override {
        Shortfalls shortfalls;
        if (record_bytes_ == 0) return shortfalls;
        // How much of picks[next] is in place.
        std::size_t done = 0;
        for (std::size_t next = 0; next < picks.size();) {
            target.check_stop();
            try {
                if (done < record_bytes_) done += read_run(picks.subspan(next), done, target);
                for (; done >= record_bytes_; done -= record_bytes_, ++next) normalise(place(picks[next], target));
            } catch (const Error& error) {
                shortfalls.push_back({picks[next].slot, error.within(fmt::format("record {}", picks[next].index))});
                done -= std::min(done, record_bytes_);
                ++next;
            }
        }
        return shortfalls;
    }

private:
    MutableByteView place(const Pick& pick, const Target& target) const {
        return target.columns[0].subspan(pick.slot * record_bytes_, record_bytes_);
    }

    /// One system call for the leading picks that are neighbours in the file, starting `done` bytes into the first.
    std::size_t read_run(std::span<const Pick> picks, std::size_t done, const Target& target) const {
        std::array<iovec, IOV_MAX> pieces;
        std::size_t count = 0;
        std::size_t room = longest_read;
        for (std::size_t i = 0; i < picks.size() && picks[i].index == picks[0].index + i; ++i) {
            const MutableByteView rest = place(picks[i], target).subspan(i == 0 ? done : 0);
            if (i == 0 || picks[i].slot != picks[i - 1].slot + 1) pieces[count++] = {rest.data(), 0};
            const std::size_t bytes = std::min(rest.size(), room);
            pieces[count - 1].iov_len += bytes;
            room -= bytes;
            if (room == 0 || count == pieces.size()) break;
        }
        return read_some(file_, std::span(pieces).first(count), start_ + picks[0].index * record_bytes_ + done);
    }

    void normalise(MutableByteView record) const {
        if (big_endian_) npy::swap_bytes(record_.dtype, record);
        if (record_.dtype == DType::Bool && std::ranges::max(record) > 1) {
            fail(Status::InvalidArgument, "a byte other than 0 and 1 does not fit bool");
        }
    }

    UniqueFd file_;
    TensorSpec record_;
    std::size_t record_bytes_;
    std::uint64_t start_;
    bool big_endian_;
};

}  // namespace

DatasetPtr records(UniqueFd file, const TensorSpec& record, Margins margins) {
    const std::uint64_t size = regular_file_size(file);
    const std::size_t record_bytes = record.byte_size();
    if (record_bytes == 0) fail(Status::InvalidArgument, "a record of {} has no bytes", to_string(record));
    if (margins.header > size || margins.footer > size - margins.header) {
        fail(Status::InvalidArgument, "the file's {} cannot hold its header and footer", counted(size, "byte"));
    }
    const std::uint64_t body = size - margins.header - margins.footer;
    if (body % record_bytes != 0) {
        fail(Status::InvalidArgument, "the file has {} of records, which is not a multiple of the {} that {} takes",
             counted(body, "byte"), record_bytes, to_string(record));
    }
    return std::make_shared<FileRecords>(std::move(file), record, body / record_bytes, margins.header, false);
}

DatasetPtr npy_rows(UniqueFd file) {
    const std::uint64_t size = regular_file_size(file);
    Bytes start(std::min<std::uint64_t>(size, npy::max_header_bytes));
    for (std::size_t done = 0; done < start.size();) {
        done += read_some(file, {{{start.data() + done, start.size() - done}}}, done);
    }
    const npy::Header header = npy::parse_header(start);
    npy::check_data_size(header, size - header.data_offset);
    if (header.fortran_order) {
        fail(Status::InvalidArgument,
             "the .npy file is in Fortran order, so its rows cannot be streamed: save numpy.ascontiguousarray() of it");
    }
    const TensorSpec row{header.spec.dtype, header.spec.shape.row()};
    return std::make_shared<FileRecords>(std::move(file), row, header.spec.shape[0], header.data_offset,
                                         header.big_endian);
}

}  // namespace tpud::dataset
