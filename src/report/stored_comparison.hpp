#pragma once

#include <string>

#include "analysis/stored_comparison.hpp"
#include "report/table.hpp"

namespace infermeter {

std::string format_stored_comparison(const StoredComparison& comparison, Markup markup);

}  // namespace infermeter
