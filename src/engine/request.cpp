#include "engine/request.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "engine/old_model.hpp"
#include "passes/spec.hpp"
#include "store/store.hpp"

namespace infermeter {
namespace {

bool asks_for_all_installs(const Axes& axes) {
  const auto asks = [](const std::string& text) {
    return std::ranges::any_of(items_of(lower_case(text)), [](const std::string& item) {
      return split(item, '=').back() == "all";
    });
  };
  return axes.typed.contains("runtime") && std::ranges::any_of(axes.typed.at("runtime"), asks);
}

void require_reachable(const Request& request) {
  const Row targets = request.axes.of("on");
  if (targets.empty() || has(targets, "local")) require_sysfs(request.sysfs);
  for (const std::string& target : targets) {
    parse_target(target);
    require_possible(target, request.method);
    if (transport_of(target).sends_jobs && asks_for_all_installs(request.axes)) {
      throw BadInput(
          "--runtime NAME=all means this machine's installs: give the paths that `infermeter "
          "devices --on {}` lists",
          target);
    }
  }
}

}  // namespace

void Request::settle() {
  if (models.empty())
    throw BadInput("no MODEL was given: name a file, or a network such as resnet-18");
  for (const PassSpec& pass : passes()) {
    if (pass.settle != nullptr) pass.settle(method, axes.of("device"));
  }
  const OldModel old = sampling == Sampling::interleaved ? find_old_model(models) : OldModel{};
  models[0] = old.renamed_from.value_or(models[0]);
  why_new = old.why_new;
  if (why_new) {
    models.erase(models.begin());
    sampling = Sampling::one_by_one;
  }
  gates.is_comparison = sampling == Sampling::interleaved;
  gates.ask_of(method);
  // A verdict on a version needs launches as a gate's does, however slowly the model loads.
  method.is_gated |= sampling == Sampling::by_version;
  access.timeout = method.timeout;
  require_reachable(*this);
  if (sampling != Sampling::resumable) return;

  for (const PassSpec* pass : passes_asked_by(method)) {
    if (pass->is_too_long_for_visits)
      throw BadInput("{} is for run and compare: a sweep's visits are short",
                     pass->options.at(0).flag);
  }
  schedule.method = method;
  schedule.fresh_workers |= std::ranges::any_of(
      gates.limits, [](const Gate& gate) { return gate.figure().basis == Basis::launch; });
}

std::filesystem::path Request::store_path() const { return db ? *db : default_store_path(); }

void require_sysfs(const std::string& sysfs) {
  if (sysfs != "/sys" && !std::filesystem::is_directory(sysfs))
    throw BadInput("--sysfs: {} is not a folder", sysfs);
}

}  // namespace infermeter
