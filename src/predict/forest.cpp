#include "predict/forest.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter::predict {

Forest::Forest(const std::vector<std::int32_t>& code) {
  std::vector<std::uint32_t> awaiting_right;
  for (std::size_t at = 0; at + 1 < code.size(); at += 2) {
    if (code[at] < 0) throw BadInput("a tree splits on no feature");
    const auto position = static_cast<std::uint32_t>(nodes_.size());
    const bool is_left_child = !nodes_.empty() && nodes_.back().feature >= 0;
    if (!is_left_child && awaiting_right.empty()) {
      roots_.push_back(position);
    } else if (!is_left_child) {
      nodes_[awaiting_right.back()].right = position;
      awaiting_right.pop_back();
    }
    nodes_.push_back({code[at] - 1, code[at + 1]});
    if (code[at] > 0) awaiting_right.push_back(position);
    features_needed_ = std::max<std::size_t>(features_needed_, code[at]);
  }
  if (code.size() % 2 != 0 || !awaiting_right.empty()) throw BadInput("a tree is cut short");
}

std::vector<std::int32_t> Forest::code() const {
  std::vector<std::int32_t> code;
  for (const Node& node : nodes_) code.insert(code.end(), {node.feature + 1, node.value});
  return code;
}

double Forest::sum_for(std::span<const std::int16_t> features) const {
  std::int64_t sum = 0;
  for (std::uint32_t at : roots_) {
    while (nodes_[at].feature >= 0)
      at = features[nodes_[at].feature] < nodes_[at].value ? at + 1 : nodes_[at].right;
    sum += nodes_[at].value;
  }
  return std::clamp(static_cast<double>(sum) * leaf_unit, -20.0, 20.0);
}

void to_json(Json& json, const Forest& value) { json = value.code(); }

void from_json(const Json& json, Forest& value) {
  const auto fits = [](const Json& number) {
    return number.is_number_integer() &&
           std::fabs(number.get<double>()) < std::numeric_limits<std::int32_t>::max();
  };
  if (!std::all_of(json.begin(), json.end(), fits)) throw BadInput("a tree has a wrong number");
  value = Forest(json.get<std::vector<std::int32_t>>());
}

}  // namespace infermeter::predict
