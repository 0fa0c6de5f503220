#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "record/record.hpp"

namespace infermeter {

// A column of a user's CSV file, by model and perhaps precision. Higher is better.
class AccuracyTable {
 public:
  // Without `column`, the one whose name says accuracy. Throws BadInput, with the line.
  AccuracyTable(const std::filesystem::path& file, const std::optional<std::string>& column);

  const std::string& title() const { return title_; }
  std::optional<double> of(const Record& record) const;

 private:
  std::string title_;
  std::map<std::pair<std::string, std::string>, double> values_;  // The precision may be "".
};

}  // namespace infermeter
