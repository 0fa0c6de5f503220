#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "analysis/csv_file.hpp"
#include "base/text.hpp"

namespace infermeter {

// A user's CSV file of figures, in which one column names a model. Titles match in any letter case,
// with spaces, dashes or underscores. Every method throws BadInput.
class ModelTable {
 public:
  struct Entry {
    std::string model;
    double value = 0;
    // This gives the row's field under a title, or "" if there is none.
    std::function<std::string(const std::string& title)> field;
  };

  // `figure` says in an error what the table should have held.
  ModelTable(std::filesystem::path file, const std::string& figure);

  const Row& heading() const { return rows_.front().fields; }
  std::string place_of_heading() const { return place_of(rows_.front()); }
  bool has_column(const std::string& title) const { return position_of(title) < heading().size(); }
  std::size_t column(const std::string& title) const;

  // Tells whether every comma in that column could as well part thousands, as in 54,780.
  bool may_have_thousands(std::size_t column) const;

  // Visits the rows that have a model, and a number in that column. An error gets the row's line.
  void for_each_value(std::size_t column, const std::function<void(const Entry&)>& visit) const;

 private:
  std::size_t position_of(const std::string& title) const;
  std::string place_of(const CsvRow& row) const;

  std::filesystem::path file_;
  std::vector<CsvRow> rows_;
  Row plain_titles_;
};

// Returns them in lower case.
Row words_of_title(const std::string& title);

}  // namespace infermeter
