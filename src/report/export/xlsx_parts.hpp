#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace infermeter {

// Users' text as a workbook must spell it, so that a spreadsheet shows it as it was.

// For a cell or a chart's label. Text that is too long for a cell is cut.
std::string xlsx_text(const std::string& text);

// Gives each title a name that Excel allows for a sheet, and that no other sheet has.
class SheetNames {
 public:
  std::string add(const std::string& title);

 private:
  std::set<std::string> taken_{"history", ""};
};

// Whether each XML part of the workbook goes on to the end of its root element.
bool is_whole_workbook(const std::filesystem::path& file);

}  // namespace infermeter
