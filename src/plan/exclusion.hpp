#pragma once

#include <string>
#include <vector>

#include "plan/axes.hpp"
#include "record/point.hpp"

namespace infermeter {

// Leaves out the points that have one of the listed values along each of the named axes.
class Exclusion {
 public:
  // As "model=alexnet,vgg-*,batch=9:16". Throws BadInput.
  explicit Exclusion(const std::string& text);

  // A setting that the point leaves to its file matches nothing.
  bool covers(const Point& point) const;
  // Throws BadInput for a model, dimension or option that the sweep does not have.
  void require_known(const std::vector<std::string>& models, const Axes& axes) const;

 private:
  void add(const std::string& axis, const std::string& value);

  std::vector<std::string> model_patterns_;
  std::vector<std::string> networks_;  // Sorted.
  Axes axes_;
};

}  // namespace infermeter
