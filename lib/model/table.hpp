#pragma once

#include <cstring>
#include <string>

#include "lib/base/bytes.hpp"

namespace tpud::model {

/// Bounds the time and memory that reading one file takes. Its parts may point at the same data any number of times,
/// so the file's size alone does not.
class Budget {
public:
    void spend(std::size_t bytes);

private:
    std::size_t left_ = 32 * MiB;
};

/// A FlatBuffers table, whose fields are verified as they are read. It borrows the buffer and the budget.
///
/// Fields are named by their ids in the schema. An absent table reads as one with every field absent.
class Table {
public:
    /// `buffer` is aligned to 4 bytes. Errors call it `what`.
    static Table root(ByteView buffer, std::string_view what, Budget& budget);

    explicit operator bool() const { return table_ != nullptr; }

    template <typename T>
    T scalar(int id, T absent = {}) const {
        if (const std::uint8_t* found = field(id, sizeof(T))) std::memcpy(&absent, found, sizeof(T));
        return absent;
    }

    /// A vector of scalars or structs.
    template <typename T>
    std::vector<T> values(int id) const {
        const ByteView stored = vector(target(id), sizeof(T));
        budget_->spend(stored.size());
        std::vector<T> copy(stored.size() / sizeof(T));
        if (!copy.empty()) std::memcpy(copy.data(), stored.data(), stored.size());
        return copy;
    }

    /// A string or a vector of bytes, in place.
    ByteView bytes(int id) const { return vector(target(id), 1); }
    std::string text(int id) const;
    Table table(int id) const { return at(target(id)); }
    std::vector<Table> tables(int id) const;
    /// A vector of strings, in place.
    std::vector<ByteView> blobs(int id) const;

private:
    Table(ByteView buffer, std::string_view what, Budget& budget) : buffer_(buffer), what_(what), budget_(&budget) {}

    void require(bool verified) const;
    Table at(const std::uint8_t* table) const;
    const std::uint8_t* field(int id, std::size_t size) const;
    const std::uint8_t* follow(const std::uint8_t* offset) const;
    const std::uint8_t* target(int id) const;
    std::vector<const std::uint8_t*> targets(int id) const;
    ByteView vector(const std::uint8_t* start, std::size_t element_size) const;

    ByteView buffer_;
    std::string_view what_;
    Budget* budget_;
    const std::uint8_t* table_ = nullptr;
};

}  // namespace tpud::model
