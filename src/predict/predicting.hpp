#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "plan/axes.hpp"
#include "predict/predictor.hpp"
#include "prepare/preparer.hpp"

namespace infermeter::predict {

// A predictor's file, opened to predict models. It needs neither the device nor a runtime.
class OpenPredictor {
 public:
  explicit OpenPredictor(const std::filesystem::path& file);  // Throws BadInput.
  OpenPredictor(const OpenPredictor&) = delete;
  OpenPredictor& operator=(const OpenPredictor&) = delete;

  const Predictor& predictor() const { return predictor_; }
  bool still_is(const std::filesystem::path& file) const;

  // Predicts each model at each combination of the sizes, and hands them over in order, some at a
  // time. Throws BadInput before it hands any over.
  void predict(const Row& models, const Axes& axes,
               const std::function<void(std::vector<Prediction>)>& take) const;

 private:
  Prediction predict(const Point& point, Preparer& preparer) const;

  FileStamp stamp_;
  Predictor predictor_;
  std::optional<KernelEstimator> estimator_;
};

}  // namespace infermeter::predict
