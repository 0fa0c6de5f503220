#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace infermeter {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> fields;  // Trimmed.
};

// A table's rows from its heading on, without the blank ones. The heading is the first row with
// several fields of which `is_key` accepts one, and it shows whether commas, semicolons or tabs
// part the fields. Nothing if there is no such row. Throws BadInput.
std::vector<CsvRow> read_csv(const std::filesystem::path& file,
                             bool (*is_key)(const std::string& title));

}  // namespace infermeter
