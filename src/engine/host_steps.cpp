#include "engine/host_steps.hpp"

#include <algorithm>

#include "passes/spec.hpp"

namespace infermeter {

#define INFERMETER_PASS(folder)
#define INFERMETER_PASS_WITH_HOST_STEP(folder) \
  namespace folder##_pass {                    \
    HostStep host_step();                      \
  }
#include "passes/all_passes.inc"
#undef INFERMETER_PASS_WITH_HOST_STEP

namespace {

std::vector<HostStep> host_steps_asked_by(const Method& method) {
  std::vector<HostStep> steps{
#define INFERMETER_PASS_WITH_HOST_STEP(folder) folder##_pass::host_step(),
#include "passes/all_passes.inc"
  };
  std::erase_if(steps, [&](const HostStep& step) {
    return std::ranges::count(passes_asked_by(method), step.pass, &PassSpec::name) == 0;
  });
  return steps;
}

}  // namespace

void check_for_passes(const std::vector<Point>& points, const HostContext& context) {
  for (const HostStep& step : host_steps_asked_by(context.method)) {
    if (step.check != nullptr) step.check(points, context);
  }
}

bool needs_host(const Evidence& evidence) {
  return std::ranges::any_of(host_steps_asked_by(evidence.setup.method), [&](const HostStep& step) {
    return evidence.visits.back().observations.contains(step.pass);
  });
}

Finisher prepare_for_passes(std::span<Subject> subjects, const Platform& target,
                            const HostContext& context) {
  std::vector<Finisher> finishers;
  for (const HostStep& step : host_steps_asked_by(context.method)) {
    if (!has(subjects[0].done_passes, step.pass))
      finishers.push_back(step.prepare(subjects, target, context));
  }
  return [finishers = std::move(finishers)](std::span<Evidence> evidence) {
    for (const Finisher& finish : finishers) finish(evidence);
  };
}

}  // namespace infermeter
