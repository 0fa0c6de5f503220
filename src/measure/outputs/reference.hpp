#pragma once

#include <functional>
#include <optional>
#include <string>

#include "measure/outputs/agreement.hpp"

namespace infermeter {

// Whether this CPU adds 8-bit products in 16 bits, as an x86 without VNNI does.
bool cpu_can_overflow();

// Calls `run` with the subject as its reference runs it on this machine, where that must not
// overflow. If one way to avoid that throws Failure, it tries the next.
void run_on_reference(const Subject& subject, const std::function<void(const Subject&)>& run);

Tolerance tolerance_of(const Subject& subject, const Method& method);

// The subjects with one key can share a run of their reference.
std::string key_of_reference_run(const Subject& subject);

// What to tell a quantised point whose outputs are wrong, if its runtime's overflow may be why.
std::optional<std::string> overflow_advice(const Subject& subject, const Platform& platform);

// Whether the model's format leaves its reference with kernels that overflow on this CPU.
bool reference_may_overflow(const Subject& subject);

}  // namespace infermeter
