#pragma once

#include <string>
#include <string_view>
#include <vector>

// LiteRT lays out a tensor of text as the count, where each string starts and the last one ends,
// all as int32, and then the characters. Both functions throw Failure.
namespace infermeter::litert {

std::string packed_text(const std::vector<std::string>& strings);
std::vector<std::string> unpacked_text(std::string_view bytes);

}  // namespace infermeter::litert
