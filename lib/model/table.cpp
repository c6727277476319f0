#include "lib/model/table.hpp"

#include <flatbuffers/flatbuffers.h>

#include "lib/base/error.hpp"

namespace tpud::model {
namespace {

using flatbuffers::uoffset_t;

/// More than any table becomes in memory, apart from its strings and vectors.
constexpr std::size_t table_cost = 128;

flatbuffers::Verifier verifier(ByteView buffer) { return {buffer.data(), buffer.size()}; }

}  // namespace

void Budget::spend(std::size_t bytes) {
    if (bytes > left_) {
        fail(Status::InvalidArgument, "the model has too many tensors, hints or tiles: the limit is {} MiB of them",
             Budget().left_ / MiB);
    }
    left_ -= bytes;
}

Table Table::root(ByteView buffer, std::string_view what, Budget& budget) {
    const Table outside(buffer, what, budget);
    outside.require(buffer.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
    return outside.at(outside.follow(buffer.data()));
}

std::string Table::text(int id) const {
    const ByteView stored = bytes(id);
    budget_->spend(stored.size());
    return std::string(text_of(stored));
}

std::vector<Table> Table::tables(int id) const {
    std::vector<Table> tables;
    for (const std::uint8_t* start : targets(id)) tables.push_back(at(start));
    return tables;
}

std::vector<ByteView> Table::blobs(int id) const {
    std::vector<ByteView> blobs;
    for (const std::uint8_t* start : targets(id)) blobs.push_back(vector(start, 1));
    return blobs;
}

void Table::require(bool verified) const {
    if (!verified) fail(Status::InvalidArgument, "{} is truncated or damaged", what_);
}

Table Table::at(const std::uint8_t* table) const {
    require(table == nullptr || verifier(buffer_).VerifyTableStart(table));
    Table found = *this;
    found.table_ = table;
    return found;
}

const std::uint8_t* Table::field(int id, std::size_t size) const {
    if (table_ == nullptr) return nullptr;
    const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(id));
    const auto offset = reinterpret_cast<const flatbuffers::Table*>(table_)->GetOptionalFieldOffset(slot);
    if (offset == 0) return nullptr;
    require(verifier(buffer_).VerifyFieldStruct(table_, offset, size, 1));
    return table_ + offset;
}

const std::uint8_t* Table::follow(const std::uint8_t* offset) const {
    const uoffset_t distance = verifier(buffer_).VerifyOffset(static_cast<std::size_t>(offset - buffer_.data()));
    require(distance != 0);
    return offset + distance;
}

const std::uint8_t* Table::target(int id) const {
    const std::uint8_t* offset = field(id, sizeof(uoffset_t));
    return offset != nullptr ? follow(offset) : nullptr;
}

std::vector<const std::uint8_t*> Table::targets(int id) const {
    const ByteView offsets = vector(target(id), sizeof(uoffset_t));
    budget_->spend(offsets.size() / sizeof(uoffset_t) * table_cost);
    std::vector<const std::uint8_t*> targets;
    for (std::size_t i = 0; i < offsets.size(); i += sizeof(uoffset_t)) targets.push_back(follow(&offsets[i]));
    return targets;
}

ByteView Table::vector(const std::uint8_t* start, std::size_t element_size) const {
    if (start == nullptr) return {};
    require(verifier(buffer_).VerifyVectorOrString(start, element_size));
    return {start + sizeof(uoffset_t), flatbuffers::ReadScalar<uoffset_t>(start) * element_size};
}

}  // namespace tpud::model
