#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

// As "agree with onnxruntime 1.32.0, cpu, fp32 within 2.1e-07".
std::string describe_check(const OutputCheck& check);

// A table of the twins of a comparison, after a blank line. Empty if there are none.
std::string format_twins(const std::vector<Record>& records, Markup markup);

}  // namespace infermeter
