#pragma once

#include <string>
#include <string_view>
#include <vector>

// A tensor of text in LiteRT's layout: the count, where each string starts and the last one ends,
// all as int32, and then the characters.
namespace infermeter::litert {

// Both throw Failure.
std::string packed_text(const std::vector<std::string>& strings);
std::vector<std::string> unpacked_text(std::string_view bytes);

}  // namespace infermeter::litert
