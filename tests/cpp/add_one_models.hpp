#pragma once

#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter {

constexpr int elements_per_sample = 3 * 2 * 2;
constexpr int add_one_vocabulary = 32;

// Returns y = flatten(x) + 1 in the first of these formats that it is written in. As a language
// model, it follows each token with the next higher one.
MemoryFile add_one_model(const Row& formats, int batch);

}  // namespace infermeter
