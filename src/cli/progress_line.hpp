#pragma once

#include <string>

namespace infermeter::cli {

// One line on standard error that is rewritten in place. Without a terminal, a long command prints
// a new line now and then instead.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void show(double fraction_done, const std::string& text) const;

  void erase() const;

 private:
  bool visible_;
  mutable bool is_shown_ = false;
};

}  // namespace infermeter::cli
