#pragma once

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

// Each record's layers with bars, and their totals by type. Records whose layers were isolated
// together stand side by side. With `most_rows`, only the slowest so many layers are listed.
std::string format_layers(const std::vector<Record>& records, Markup markup,
                          std::optional<std::size_t> most_rows = {});

struct TypeTotal {
  std::string op;
  int layers = 0;
  double ms = 0;
  std::optional<std::int64_t> macs = 0;
};
// Sums the layers that have a time, and puts the slowest type first.
std::vector<TypeTotal> totals_by_type(const std::vector<Layer>& layers);

}  // namespace infermeter
