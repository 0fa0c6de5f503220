#include "prepare/pipeline.hpp"

#include <algorithm>
#include <numeric>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "prepare/git/checkout.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

void add_count(std::optional<std::int64_t>& sum, const std::optional<std::int64_t>& count,
               std::int64_t times) {
  sum = sum && count ? std::optional(saturating_sum(*sum, saturating_product(*count, times)))
                     : std::nullopt;
}

void require_one_process(const Point& pipeline) {
  for (const auto& [name, calls, point] : pipeline.stages) {
    for (const Stage& other : pipeline.stages) {
      if (point.runtime == other.point.runtime && point.threads != other.point.threads &&
          runtime_named(point.runtime).has_one_thread_pool)
        throw BadInput(
            "stages '{}' and '{}' need the same threads, since {} has one pool in a process", name,
            other.name, point.runtime);
    }
  }
}

void add_stage(Subject& whole, const Stage& stage, const Subject& own) {
  const auto about = [&](const std::string& text) {
    return fmt::format("Stage '{}': {}", stage.name, text);
  };
  for (InputPlan input : own.inputs) {
    input.tensor.spec.name.insert(0, stage.name + "/");
    whole.inputs.push_back(std::move(input));
  }
  for (OutputPlan output : own.outputs) {
    output.name.insert(0, stage.name + "/");
    whole.outputs.push_back(std::move(output));
  }
  for (const auto& [code, message] : own.warnings) whole.warnings.push_back({code, about(message)});
  for (const auto& [field, reason] : own.missing) whole.missing.try_emplace(field, reason);
  for (const std::string& flag : own.guesses) whole.guesses.push_back(flag);
  if (own.error && !whole.error)
    whole.error = fmt::format("stage '{}': {}", stage.name, *own.error);
  if (own.compile_ms) whole.compile_ms = whole.compile_ms.value_or(0) + *own.compile_ms;
  if (own.model.float_operators)
    whole.missing["model.float_operators"] = "they are counted for a stage's model by itself";
  whole.holds_device |= own.holds_device;
  add_count(whole.model.parameters, own.model.parameters, 1);
  add_count(whole.model.macs, own.model.macs, stage.calls * own.batch / whole.batch);
}

// A built-in network has no digest until its weights are made.
void take_digest(ModelIdentity& whole, const Point& pipeline,
                 const std::vector<ModelIdentity>& stages) {
  Json parts = Json::array();
  whole.size_bytes = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    parts.push_back(Json::array({stages[i].name, stages[i].digest, pipeline.stages.at(i).calls}));
    whole.size_bytes += stages[i].size_bytes;
  }
  whole.digest = digest_of({json_to_bytes(parts)});
}

// A stage that names a revision of its own changes only with the pipeline's file.
git::Checkout with_stages(git::Checkout whole, const std::vector<ModelSource>& stages) {
  for (const ModelSource& stage : stages) {
    if (stage.checkout && stage.checkout->origin.revision == whole.origin.revision)
      std::ranges::copy(stage.checkout->paths, std::back_inserter(whole.paths));
  }
  whole.origin.last_change = git::Repository(whole.in_work_tree.parent_path())
                                 .last_change(whole.origin.revision, whole.paths);
  return whole;
}

}  // namespace

ModelSource source_of_pipeline(const Point& pipeline, const std::vector<ModelSource>& stages) {
  ModelSource source;
  std::filesystem::path file = std::filesystem::absolute(pipeline.model);
  std::optional<git::Origin> origin;
  if (git::is_git_name(pipeline.model)) {
    source.checkout = with_stages(git::check_out(pipeline.model), stages);
    file = source.checkout->in_work_tree;
    origin = source.checkout->origin;
  } else {
    for (const ModelSource& stage : stages) {
      if (!stage.checkout) std::ranges::copy(stage.stamps, std::back_inserter(source.stamps));
    }
    source.stamps.push_back(MappedFile(file).stamp());
    origin = git::origin_of(source.stamps);
  }
  source.identity = {.name = file.filename(),
                     .path = weakly_canonical(file.parent_path()) / file.filename(),
                     .format = "pipeline"};
  if (origin) set_origin(source.identity, *origin);
  take_digest(source.identity, pipeline, transformed(stages, &ModelSource::identity));
  return source;
}

Subject assemble_pipeline(const Point& pipeline, ModelIdentity identity,
                          std::vector<Subject> stages) {
  naming(pipeline.model, [&] { require_one_process(pipeline); });
  // A frame counts as the samples that every stage takes together.
  std::int64_t batch = 0;
  for (const Subject& stage : stages) batch = std::gcd(batch, stage.batch);
  Subject whole{.point = pipeline,
                .model = std::move(identity),
                .loadable = {.precision = join_distinct(transformed(stages, &Subject::precision))},
                .batch = batch,
                .board = stages.at(0).board};
  take_digest(whole.model, pipeline, transformed(stages, &Subject::model));
  whole.model.parameters = whole.model.macs = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) add_stage(whole, pipeline.stages[i], stages[i]);
  whole.stages = std::move(stages);
  return whole;
}

}  // namespace infermeter
