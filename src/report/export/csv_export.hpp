#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// RFC 4180 in UTF-8, with a row for each record.
std::string csv_results(const std::vector<Record>& records);
// The same with a row for each layer.
std::string csv_layers(const std::vector<Record>& records);

}  // namespace infermeter
