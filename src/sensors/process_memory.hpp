#pragma once

#include <cstdint>

namespace infermeter {

// These return this process's memory as the kernel counts it.
std::int64_t resident_bytes();
std::int64_t peak_resident_bytes();

}  // namespace infermeter
