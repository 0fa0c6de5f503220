#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

// XXH3-128 of the parts end to end, in hexadecimal: what `cat ... | xxh128sum` prints.
std::string digest_of(const std::vector<std::string_view>& parts);

}  // namespace infermeter
