#pragma once

#include <functional>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// Each look at a pair is longer than the one before.
enum class Look { first, second, last };

// Measures these versions by turns, each against the one before it.
using MeasureVersions =
    std::function<std::vector<Record>(const std::vector<std::size_t>& versions, Look look)>;

// Finds where a series of versions steps. A first look takes them `at_once` at a time. Each pair
// that seems to differ is then measured afresh, so that the choice does not bias its ratio. Returns
// a record for each version, whose baseline is the last one before it that ran.
std::vector<Record> find_steps(std::size_t versions, std::size_t at_once,
                               const MeasureVersions& measure);

}  // namespace infermeter
