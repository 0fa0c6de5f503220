#include "passes/spec.hpp"

#include <algorithm>
#include <limits>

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

void PassOption::apply(Method& method, const std::string& text) const {
  if (read != nullptr) return read(method, text);
  method.passes[key] = value_name.empty() ? Json(text == "true") : Json(text);
}

bool PassSpec::is_asked_by(const Method& method) const {
  if (is_asked != nullptr) return is_asked(method);
  const auto replaces_this = [&](const PassSpec& later) {
    return &later > this && later.field == field && later.is_asked_by(method);
  };
  if (std::ranges::any_of(passes(), replaces_this)) return false;
  return options.empty() || std::ranges::any_of(options, [&](const PassOption& option) {
           return method.asks(option.key);
         });
}

const std::vector<const PassSpec*>& passes_by_position() {
  static const auto sorted = [] {
    std::vector<const PassSpec*> all;
    for (const PassSpec& pass : passes()) all.push_back(&pass);
    std::ranges::stable_sort(all, {}, [](const PassSpec* pass) {
      return pass->position.value_or(std::numeric_limits<int>::max());
    });
    return all;
  }();
  return sorted;
}

std::vector<const PassSpec*> passes_asked_by(const Method& method) {
  std::vector<const PassSpec*> asked;
  for (const PassSpec& pass : passes()) {
    if (pass.is_asked_by(method)) asked.push_back(&pass);
  }
  return asked;
}

bool any_pass(const Method& method, bool PassSpec::*capability) {
  return std::ranges::any_of(passes_asked_by(method), capability);
}

Estimates estimates_of(const Record& record, const Record* baseline) {
  Estimates all;
  for (const PassSpec& pass : passes()) {
    if (pass.estimate != nullptr) pass.estimate(all, record, baseline);
  }
  return all;
}

void complete_for_passes(Record& record) {
  for (const PassSpec& pass : passes()) {
    for (const PassOption& option : pass.options) {
      if (!option.key.empty())
        record.method.passes.try_emplace(option.key,
                                         option.value_name.empty() ? Json(false) : Json());
    }
    for (const auto& [name, through] : pass.section_types) {
      if (record.sections.contains(name)) record.sections[name] = through(record.sections[name]);
    }
  }
}

}  // namespace infermeter
