#pragma once

#include "lib/recording/record_file.hpp"
#include "lib/rpc/json.hpp"

namespace tpud::recording {

std::string timeline_path(const std::string& folder);

/// Writes a folder's timeline as Chrome trace JSON, which is a whole document after any flush.
class TimelineWriter {
public:
    explicit TimelineWriter(const std::string& folder);

    /// One trace event, as JSON.
    void add(std::string_view event);
    void flush() { file_.flush(); }

private:
    GrowingFile file_;
    bool empty_ = true;
};

/// Gives `take` each trace event of a folder's timeline, up to any damage. The file is never held whole.
void read_timeline(const std::string& folder, const std::function<void(Json&)>& take, const OnDamage& on_damage);

}  // namespace tpud::recording
