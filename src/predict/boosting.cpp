#include "predict/boosting.hpp"

#include <cmath>
#include <memory>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/shared_library.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::predict {
namespace {

const SharedLibrary& xgboost() {
  static const SharedLibrary library = [] {
    const auto installs =
        find_installs({.library = "libxgboost.so", .wheel_folder = "xgboost/lib"});
    if (installs.empty()) {
      throw Failure(
          "learning needs XGBoost: pip install 'infermeter[predict]', or run `make build` "
          "in a checkout");
    }
    return SharedLibrary(installs.front());
  }();
  return library;
}

// The arguments must have the very types of XGBoost's c_api.h, whose handles are plain pointers.
template <typename... Arguments>
void call_xgboost(const char* name, Arguments... arguments) {
  if (xgboost().function<int(Arguments...)>(name)(arguments...) != 0)
    throw Failure("XGBoost failed: {}", xgboost().function<const char*()>("XGBGetLastError")());
}

using Handle = std::unique_ptr<void, int (*)(void*)>;

Handle matrix_of(const std::vector<Example>& examples, bool is_factor) {
  std::vector<float> values;
  std::vector<float> labels;
  std::vector<float> weights;
  double total_weight = 0;
  for (const Example& example : examples) total_weight += example.weight;
  for (const auto& [features, label, weight] : examples) {
    values.insert(values.end(), features->begin(), features->end());
    labels.push_back(static_cast<float>(is_factor ? std::log(label) : label));
    // XGBoost's limits on a leaf are in weights, so those have the mean 1.
    weights.push_back(
        static_cast<float>(weight * static_cast<double>(examples.size()) / total_weight));
  }
  const std::uint64_t rows = examples.size();
  void* matrix = nullptr;
  call_xgboost("XGDMatrixCreateFromMat", values.data(), rows, values.size() / rows, NAN, &matrix);
  Handle owned(matrix, xgboost().function<int(void*)>("XGDMatrixFree"));
  call_xgboost("XGDMatrixSetFloatInfo", matrix, "label", labels.data(), rows);
  call_xgboost("XGDMatrixSetFloatInfo", matrix, "weight", weights.data(), rows);
  return owned;
}

// XGBoost's JSON keeps a leaf's value where a split has its threshold.
void encode_tree(const Json& tree, int node, std::vector<std::int32_t>& code) {
  const int left = tree.at("left_children").at(node);
  const double value = tree.at("split_conditions").at(node);
  if (left < 0) {
    code.insert(code.end(), {0, static_cast<std::int32_t>(std::lround(value / Forest::leaf_unit))});
    return;
  }
  code.insert(code.end(), {tree.at("split_indices").at(node).get<std::int32_t>() + 1,
                           static_cast<std::int32_t>(std::ceil(value))});
  encode_tree(tree, left, code);
  encode_tree(tree, tree.at("right_children").at(node), code);
}

}  // namespace

void require_xgboost() { xgboost(); }

Forest boost(const std::vector<Example>& examples, const Boosting& settings) {
  if (examples.empty()) return {};
  const bool is_factor = settings.target == Boosting::Target::factor;
  const Handle matrix = matrix_of(examples, is_factor);
  void* data = matrix.get();
  void* booster = nullptr;
  call_xgboost("XGBoosterCreate", &data, std::uint64_t{1}, &booster);
  const Handle owned(booster, xgboost().function<int(void*)>("XGBoosterFree"));

  // Each base score is a sum of 0, so the trees alone hold all that was learned. Under Huber's
  // loss, a time that was disturbed hardly moves those like it.
  const std::map<std::string, std::string> parameters{
      {"objective", is_factor ? "reg:pseudohubererror" : "binary:logistic"},
      {"huber_slope", "0.1"},
      {"base_score", is_factor ? "0" : "0.5"},
      {"max_depth", std::to_string(settings.depth)},
      {"eta", fmt::format("{}", settings.rate)},
      // That loss gives the labels that are far off almost no weight, and they need leaves too.
      {"min_child_weight", is_factor ? "0" : "0.2"},
      {"max_delta_step", "2"},
      {"colsample_bynode", is_factor ? "0.5" : "1"},
      {"gamma", fmt::format("{}", settings.least_gain)},
      {"nthread", "1"},
      {"verbosity", "0"}};
  for (const auto& [name, value] : parameters)
    call_xgboost("XGBoosterSetParam", booster, name.c_str(), value.c_str());
  for (int tree = 0; tree < settings.trees; ++tree)
    call_xgboost("XGBoosterUpdateOneIter", booster, tree, data);

  std::uint64_t size = 0;
  const char* text = nullptr;
  call_xgboost("XGBoosterSaveModelToBuffer", booster, R"({"format": "json"})", &size, &text);
  const Json model = Json::parse(std::string_view(text, size));
  std::vector<std::int32_t> code;
  for (const Json& tree : model.at(Json::json_pointer("/learner/gradient_booster/model/trees")))
    encode_tree(tree, 0, code);
  return Forest(code);
}

}  // namespace infermeter::predict
