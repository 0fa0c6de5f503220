#include "passes/spec.hpp"

namespace infermeter {

#define INFERMETER_PASS_WITH_HOST_STEP INFERMETER_PASS
#define INFERMETER_PASS(folder) \
  namespace folder##_pass {     \
    PassSpec spec();            \
  }
#include "passes/all_passes.inc"
#undef INFERMETER_PASS

std::span<const PassSpec> passes() {
  static const std::vector<PassSpec> all{
#define INFERMETER_PASS(folder) folder##_pass::spec(),
#include "passes/all_passes.inc"
#undef INFERMETER_PASS
  };
  return all;
}

std::vector<const PassSpec*> passes_asked_by(const Method& method) {
  std::vector<const PassSpec*> asked;
  for (const PassSpec& pass : passes()) {
    if (pass.is_asked == nullptr || pass.is_asked(method)) asked.push_back(&pass);
  }
  return asked;
}

}  // namespace infermeter
