#pragma once

#include <map>
#include <string>

#include "base/platform.hpp"
#include "prepare/model_source.hpp"
#include "record/job.hpp"
#include "record/point.hpp"

namespace infermeter {

// Turns points into subjects, on the host. Every method throws BadInput.
class Preparer {
 public:
  // A file is read once, however many points use it.
  ModelSource source(const std::string& model);

  // Finds whatever `prepare` would refuse, without making any weights.
  void check(const Point& point, const Platform& target);
  Subject prepare(const Point& point, const Platform& target);

  // Workers open a model by its path, so figures stand only if this holds after measuring.
  void require_unchanged(const std::string& model) const;

 private:
  std::map<std::string, ModelSource> files_;
};

}  // namespace infermeter
