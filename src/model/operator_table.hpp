#pragma once

#include <map>

#include "base/text.hpp"

namespace infermeter {

// Finds an operator's rule. Each row gives a rule once, for a list of names with spaces between.
template <typename Rule>
class OperatorTable {
 public:
  OperatorTable(std::initializer_list<std::pair<Rule, std::string_view>> rows) {
    for (const auto& [rule, names] : rows) {
      for (const std::string& name : split(names, ' ')) rules_.emplace(name, rule);
    }
  }

  // Returns null for an operator without a rule.
  const Rule* find(const std::string& op) const {
    const auto found = rules_.find(op);
    return found == rules_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string, Rule> rules_;
};

}  // namespace infermeter
