#include "record/evidence.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/timestamps.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(Visit, started_at, elapsed_s, error, rounds, observations, failed_passes,
                       warnings, remote)
INFERMETER_DEFINE_JSON(Evidence, setup, is_of_sweep, visits)

void Evidence::append(Evidence later) {
  setup = std::move(later.setup);
  std::ranges::move(later.visits, std::back_inserter(visits));
}

Setup setup_of(const Subject& subject, const Method& method, const Platform& platform) {
  const Point& point = subject.point;
  Setup setup{.model = subject.model,
              .runtime = {.name = subject.runtime_name()},
              .device = point.device,
              .precision = subject.precision(),
              .batch = subject.batch,
              .threads = threads_for(point, subject.platform_or(platform)),
              .target = point.target,
              .sizes = subject.sizes,
              .unverified = {"device", "precision", "threads"},
              .guesses = subject.guesses,
              .compiled_with = subject.compiled_with,
              .requested = point,
              .method = method,
              .platform = subject.platform_or(platform),
              .infermeter_version = INFERMETER_VERSION,
              .warnings = subject.warnings,
              .missing = subject.missing};
  for (const InputPlan& input : subject.inputs) {
    const TensorSpec& spec = input.tensor.spec;
    setup.inputs.push_back({spec.name, spec.dtype, spec.shape, input.source});
  }
  return setup;
}

Evidence failed_visit(const Subject& subject, const Method& method, const Platform& platform,
                      const std::string& error) {
  return {.setup = setup_of(subject, method, platform),
          .visits = {{.started_at = utc_now(), .error = subject.error.value_or(one_line(error))}}};
}

}  // namespace infermeter
