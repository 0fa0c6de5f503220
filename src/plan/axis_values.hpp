#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"

// These read the lists and ranges that users type. They throw BadInput.
namespace infermeter {

constexpr std::int64_t most_points = 1'000'000;

// Splits a list at its commas. A stray comma adds nothing, and one within braces is part of its
// item.
Row items_of(const std::string& text);

// In "a=1,2,b=3" a name holds until the next one. Each of `names` is kept whole.
std::vector<std::pair<std::string, std::string>> named_items(
    const std::string& text, const std::vector<std::string>& names = {});

// Splits "NAME=FILE", in which either side may hold an equals sign. `names` are the known ones.
std::pair<std::string, std::string> named_file(const std::string& text, const Row& names);

// Reads "4", "1:16" or "8:64:8", from 1 up to `largest`. Both ends are included.
std::vector<std::int64_t> parse_range(const std::string& text, std::int64_t largest);

}  // namespace infermeter
