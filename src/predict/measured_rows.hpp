#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plan/axes.hpp"
#include "predict/predictor.hpp"

namespace infermeter::predict {

struct Measured {
  Member member;
  std::vector<double> ms;  // A model may have several rows.
  std::string inputs;      // An export tells the shapes that it was measured at.

  double usual_ms() const;
};

// The latencies of one search space at one setting, from a user's CSV file.
struct MeasuredRows {
  std::vector<Measured> models;
  Settings settings;
};

// `axes` give the sizes of the files that the rows name. Throws BadInput, with the line.
MeasuredRows read_measured_rows(const std::filesystem::path& file, const std::string& column,
                                const Axes& axes);

}  // namespace infermeter::predict
