#pragma once

#include <vector>

#include "predict/forest.hpp"

// XGBoost grows the forests. Its library is opened only to learn.
namespace infermeter::predict {

struct Example {
  const Features* features = nullptr;
  double label = 0;
  double weight = 1;
};

struct Boosting {
  // A forest's sum is the logarithm of a typical label, or the log-odds of a label of 1.
  enum class Target { factor, probability };

  Target target = Target::factor;
  int trees = 100;
  int depth = 6;
  double rate = 0.1;
  double least_gain = 0.003;  // A split must lower the loss by this much.
};

// Throws Failure, with the remedy, if XGBoost is not installed.
void require_xgboost();

// Without examples, the forest is empty. Throws Failure.
Forest boost(const std::vector<Example>& examples, const Boosting& settings);

}  // namespace infermeter::predict
