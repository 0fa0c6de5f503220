#pragma once

#include <cstdint>

namespace infermeter {

// Of this process, as the kernel counts them.
std::int64_t resident_bytes();
std::int64_t peak_resident_bytes();

}  // namespace infermeter
