#pragma once

#include <deque>
#include <optional>
#include <string>

namespace tpud::cli {

/// The history of one reading, drawn as bars with the newest on the right.
class Graph {
public:
    /// The scale is fixed, so that devices can be compared and noise looks like nothing.
    Graph(double least, double most) : least_(least), most_(most) {}

    /// An unknown reading leaves a gap.
    void add(std::optional<double> reading);

    /// Line `row`, from the top, of a picture that is `height` lines high.
    std::string line(std::size_t width, std::size_t row, std::size_t height) const;

private:
    double least_;
    double most_;
    std::deque<std::optional<double>> readings_;
};

}  // namespace tpud::cli
