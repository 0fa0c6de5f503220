#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

// A formula is a dimension's name that says how it follows from others. Exporters write it with
// SymPy: "past + sequence", "2*frames", "((height - 1)//2) + 1", "Max(1, floor(samples/160))".
class SizeFormula {
 public:
  using Sizes = std::map<std::string, std::int64_t>;

  // Returns nothing for a plain name, or for text that is no formula.
  static std::optional<SizeFormula> parse(std::string_view text);

  const std::vector<std::string>& variables() const { return variables_; }
  // Returns nothing while a variable has no size, or for NaN. The value may be negative.
  std::optional<std::int64_t> value(const Sizes& sizes) const;
  // Returns the size of `variable` that gives `result`, if just one does.
  std::optional<std::int64_t> solve(const std::string& variable, std::int64_t result,
                                    Sizes sizes) const;

 private:
  std::string text_;
  std::vector<std::string> variables_;
};

}  // namespace infermeter
