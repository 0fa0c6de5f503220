#pragma once

#include <map>
#include <string>

#include "base/machine/platform.hpp"
#include "prepare/data/packed_data.hpp"
#include "prepare/model_source.hpp"
#include "prepare/resolved_model.hpp"
#include "prepare/steps.hpp"
#include "record/job.hpp"
#include "record/point.hpp"

namespace infermeter {

// Turns points into subjects, on the host. Every method throws BadInput.
class Preparer {
 public:
  explicit Preparer(CompileSettings compiling = {}) : compiling_(std::move(compiling)) {}

  // A file is read once, however many points use it. A pipeline's source has no model.
  ModelSource source(const Point& point);

  // Finds whatever `prepare` would refuse. The subject has no weights, and nothing is compiled.
  Subject check(const Point& point, const Platform& target);
  // A runtime's failure to convert or compile the model is the subject's `error`.
  Subject prepare(const Point& point, const Platform& target);

  // Returns the model as `prepare` sees it. It must not be a pipeline.
  ResolvedModel outline(const Point& point, const Platform& target);
  const CompileSettings& compiling() const { return compiling_; }
  // Tells whether the model is small and quick to prepare, as a search space's are. The methods
  // above may be called for such points from several threads.
  static bool is_light(const Point& point);

  // Workers open a model by its path, and inputs are read again for each job, so figures stand
  // only if this holds after measuring.
  void require_unchanged(const Point& point) const;

 private:
  using Step = Subject (Preparer::*)(const Point&, const Platform&);

  Subject of_stages(const Point& pipeline, const Platform& target, Step step);
  Subject describe(const ModelSource& source, const Point& point, const Platform& target,
                   ResolvedModel& resolved);
  // Gives the subject its model's weights. With --precision int8 it becomes the subject of the
  // quantised model, which replaces `source`.
  Subject describe_whole(ModelSource& source, const Point& point, const Platform& target,
                         ResolvedModel& resolved);
  // Returns null for a point without --data.
  const PackedData* data_for(const Model& model, const Point& point, const Platform& target);

  CompileSettings compiling_;
  // The key is a file and its signature.
  std::map<std::pair<std::string, std::optional<std::string>>, ModelSource> files_;
  std::map<std::string, FileStamp> input_files_;
  std::map<std::string, PackedData> data_;
};

}  // namespace infermeter
