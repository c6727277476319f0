#include "lib/delegate/report.hpp"

#include <cstdio>

#include "lib/base/text.hpp"
#include "lib/client/client.hpp"

namespace tpud::delegate {

std::string tell(const Error& error) {
    std::string text = error.message();
    if (!error.hint().empty()) text += ". Hint: " + error.hint();
    if (error.reason() == client::no_daemon) text += "; a container needs the host's /run/tpud/guest at /run/tpud";
    // Interpreters join messages with nothing between them.
    std::string line = fmt::format("libedgetpu (tpud): {}\n", printable(text));
    std::fputs(line.c_str(), stderr);
    return line;
}

void report_current(const Reporter& reporter) noexcept {
    try {
        const std::string line = tell(Error::current());
        if (reporter) reporter(line.c_str());
    } catch (const std::exception&) {
        std::fputs("libedgetpu (tpud): out of memory\n", stderr);
    }
}

}  // namespace tpud::delegate
