#pragma once

#include <optional>
#include <vector>

#include "analysis/accuracy.hpp"
#include "record/record.hpp"

namespace infermeter {

constexpr const char* given_accuracy_section = "given_accuracy";

// Keeps the records that no other beats on both latency and accuracy, fastest first. A table's
// accuracy goes into that section. Without one, each set of labels has its own front. Throws
// BadInput.
std::vector<Record> pareto_front_of(std::vector<Record> records,
                                    const std::optional<AccuracyTable>& table);

}  // namespace infermeter
