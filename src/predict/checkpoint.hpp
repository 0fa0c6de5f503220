#pragma once

#include <filesystem>
#include <vector>

#include "base/system/files.hpp"
#include "predict/predictor.hpp"
#include "predict/sample.hpp"

namespace infermeter::predict {

// A checkpoint keeps the samples of a learning beside its predictor, until that is written. It has
// a line of JSON with the settings, and one for each job. A line that a stop has cut short is
// dropped.
class Checkpoint {
 public:
  // Reads what an earlier start has left. Throws BadInput if that is no checkpoint of this release.
  explicit Checkpoint(const std::filesystem::path& predictor);

  const std::vector<Sample>& samples() const { return samples_; }
  const Settings& settings() const { return settings_; }
  Duration spent() const { return spent_; }

  // Throws BadInput if the earlier samples have other settings, and Failure if it cannot write.
  void add(std::vector<Sample> samples, const Settings& settings, Duration spent);
  void remove() const;

 private:
  void read();

  std::filesystem::path file_;
  std::size_t whole_bytes_ = 0;
  Settings settings_;
  std::vector<Sample> samples_;
  Duration spent_{};
};

}  // namespace infermeter::predict
