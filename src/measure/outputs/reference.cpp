#include "measure/outputs/reference.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

bool cpu_can_overflow() {
#ifdef __x86_64__
  constexpr unsigned avx512_vnni = 1U << 11U;
  constexpr unsigned avx_vnni = 1U << 4U;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return true;
  if ((ecx & avx512_vnni) != 0) return false;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  return (eax & avx_vnni) == 0;
#else
  return false;
#endif
}

void run_on_reference(const Subject& subject, const std::function<void(const Subject&)>& run) {
  const Reference& reference = subject.reference.value();
  Subject plain{.point = {.runtime = reference.runtime},
                .model = {.signature = subject.model.signature},
                .loadable = reference.loadable,
                .inputs = subject.inputs,
                .outputs = subject.outputs};
  plain.data = subject.data;
  plain.generation = subject.generation;
  if (subject.generation || (subject.data && subject.data->sizes > 1)) plain.sizes = subject.sizes;
  if (subject.quantised) plain.quantised = {.precision = reference.loadable.precision};
  if (reference.is_own) plain.point.runtime_path = subject.point.runtime_path;
  for (const auto& option : subject.point.options) {
    if (has(runtime_named(reference.runtime).library_options, option.first))
      plain.point.options.insert(option);
  }
  if (subject.quantised && cpu_can_overflow()) {
    const Overflow overflow = runtime_named(reference.runtime).overflow.value_or(Overflow{});
    for (const auto& options : overflow.avoided_by) {
      Subject careful = plain;
      careful.point.options.insert(options.begin(), options.end());
      try {
        return run(careful);
      } catch (const Failure&) {
        continue;  // ONNX Runtime cannot make weights unsigned that share a zero point.
      }
    }
  }
  run(plain);
}

// A cache of integers loses much by design, so the check finds only gross faults, and a
// comparison's fidelity tells the rest.
constexpr Tolerance tolerance_of_integer_caches{0.5, 3};

// A point at fp32 is no nearer to its reference than the reference's own precision allows. A
// runtime that keeps a language model's cache to itself narrows that.
Tolerance tolerance_of(const Subject& subject, const Method& method) {
  Row precisions{subject.precision(), subject.reference.value().loadable.precision};
  if (subject.generation && !subject.generation->feeds_cache()) precisions.emplace_back("fp16");
  const auto is_integer_type = [](const auto& option) {
    return has({"q8_0", "q4_0", "u8", "u4"}, option.second);
  };
  if (subject.generation && !method.output_tolerance &&
      std::ranges::any_of(subject.point.options, is_integer_type))
    return tolerance_of_integer_caches;
  const auto of = [&](const std::string& precision) {
    return tolerance_for(precision, method.output_tolerance);
  };
  return std::ranges::max(transformed(precisions, of), {}, &Tolerance::relative);
}

std::string key_of_reference_run(const Subject& subject) {
  return json_to_bytes({subject.model.digest, subject.model.signature, subject.inputs,
                        subject.reference.value().loadable.precision,
                        subject.data ? subject.data->digest : "", subject.generation});
}

bool reference_may_overflow(const Subject& subject) {
  const Reference& reference = subject.reference.value();
  const std::optional<Overflow>& overflow = runtime_named(reference.runtime).overflow;
  const bool multiplies_integers =
      subject.quantised && (reference.is_own || !subject.quantised->operators.empty());
  return multiplies_integers && cpu_can_overflow() && overflow &&
         has(overflow->unavoidable_in, reference.loadable.format);
}

std::optional<std::string> overflow_advice(const Subject& subject, const Platform& platform) {
  if (!subject.quantised || subject.point.device != "cpu") return std::nullopt;
  const std::optional<Overflow>& overflow = runtime_named(subject.point.runtime).overflow;
  if (!overflow || overflow->architecture != platform.architecture) return std::nullopt;
  return fmt::format("Without VNNI, the int8 kernels of {} overflow: {}", subject.point.runtime,
                     overflow->cure);
}

}  // namespace infermeter
