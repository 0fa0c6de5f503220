#pragma once

#include <string>

#include "measure/measurement.hpp"

namespace infermeter::cli {

// One line on standard error that is rewritten in place. It shows only on a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(std::string label);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const Progress& progress) const;

 private:
  std::string label_;
  bool visible_;
};

}  // namespace infermeter::cli
