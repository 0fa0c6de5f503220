#pragma once

#include <filesystem>
#include <string>

#include "plan/axes.hpp"
#include "predict/predictor.hpp"

namespace infermeter::predict {

// Learns a search space from a CSV file's column of latencies. `axes` give the sizes of the files
// that its rows name. Throws BadInput, with the line.
Predictor learn_table(const std::filesystem::path& file, const std::string& column,
                      const Axes& axes);

}  // namespace infermeter::predict
