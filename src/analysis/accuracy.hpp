#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// A column of a user's CSV file, by model and perhaps precision and data set.
class AccuracyTable {
 public:
  // Without `column`, the one whose name says accuracy. `column` may end in ":lower" or ":higher",
  // to say which is better. Throws BadInput, with the line.
  AccuracyTable(const std::filesystem::path& file, std::optional<std::string> column);

  const std::string& title() const { return title_; }
  bool lower_is_better() const { return lower_is_better_; }
  std::optional<double> of(const Record& record) const;

  // Throws BadInput if a row could mean either of two of these models.
  void require_unambiguous(const std::vector<Record>& records) const;

 private:
  struct Key {
    std::string model;
    std::string precision;  // Empty for any.
    std::string data_set;   // Empty if the row does not say.

    bool operator<(const Key& other) const {
      return std::tie(model, precision, data_set) <
             std::tie(other.model, other.precision, other.data_set);
    }
  };

  std::optional<Key> row_for(const Record& record) const;

  std::string title_;
  bool lower_is_better_ = false;
  std::string data_set_;  // The one that the column's title or the file's name tells, if any.
  std::map<Key, double> values_;
};

}  // namespace infermeter
