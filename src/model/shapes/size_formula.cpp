#include "model/shapes/size_formula.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <stdexcept>

#include "base/text.hpp"

namespace infermeter {
namespace {

// This limit bounds the parser's recursion.
constexpr std::size_t longest_formula = 1000;

double remainder_of(double a, double b) { return a - b * std::floor(a / b); }

// Calls one of SymPy's functions, or of those that PyTorch adds to them.
double call_function(const std::string& name, const std::vector<double>& x) {
  if (has({"floor", "floortoint", "trunctoint", "int"}, name)) return std::floor(x.at(0));
  if (has({"ceil", "ceiling", "ceiltoint"}, name)) return std::ceil(x.at(0));
  if (has({"round", "roundtoint"}, name)) return std::nearbyint(x.at(0));
  if (has({"tofloat", "identity"}, name)) return x.at(0);
  if (has({"floordiv", "cleandiv"}, name)) return std::floor(x.at(0) / x.at(1));
  if (has({"inttruediv", "floattruediv"}, name)) return x.at(0) / x.at(1);
  if (has({"mod", "pythonmod"}, name)) return remainder_of(x.at(0), x.at(1));
  if (has({"pow", "powbynatural"}, name)) return std::pow(x.at(0), x.at(1));
  if (name == "ceildiv") return std::ceil(x.at(0) / x.at(1));
  if (name == "abs") return std::fabs(x.at(0));
  if (name == "max") return std::ranges::max(x);
  if (name == "min") return std::ranges::min(x);
  throw std::invalid_argument(name);
}

// Computes as it reads, with Python's precedence. Bad syntax throws std::logic_error.
class FormulaReader {
 public:
  FormulaReader(std::string_view text, std::function<double(const std::string&)> size_of)
      : rest_(text), size_of_(std::move(size_of)) {}

  double read() {
    const double value = sum();
    if (!trimmed(rest_).empty()) throw std::invalid_argument("end");
    return value;
  }

 private:
  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  double sum() {
    double value = product();
    while (true) {
      if (take("+")) {
        value += product();
      } else if (take("-")) {
        value -= product();
      } else {
        return value;
      }
    }
  }

  double product() {
    double value = power();
    while (true) {
      if (take("*")) {
        value *= power();
      } else if (take("//")) {
        value = std::floor(value / power());
      } else if (take("/")) {
        value /= power();
      } else if (take("%")) {
        value = remainder_of(value, power());
      } else {
        return value;
      }
    }
  }

  double power() {
    if (take("-")) return -power();
    const double base = operand();
    return take("**") ? std::pow(base, power()) : base;
  }

  // The opening parenthesis has been read already.
  std::vector<double> arguments() {
    std::vector<double> values{sum()};
    while (take(",")) values.push_back(sum());
    if (!take(")")) throw std::invalid_argument(")");
    return values;
  }

  double operand() {
    if (take("(")) return arguments().back();
    const auto in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.';
    };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    rest_.remove_prefix(word.size());
    if (std::isdigit(static_cast<unsigned char>(word.at(0))) != 0) {
      if (const auto number = parse_number(word)) return *number;
    }
    return take("(") ? call_function(lower_case(word), arguments()) : size_of_(word);
  }

  std::string_view rest_;
  std::function<double(const std::string&)> size_of_;
};

}  // namespace

std::optional<SizeFormula> SizeFormula::parse(std::string_view text) try {
  if (text.size() > longest_formula || text.find_first_of("+-*/%(") == std::string_view::npos)
    return std::nullopt;
  SizeFormula formula;
  formula.text_ = text;
  FormulaReader(text, [&](const std::string& name) {
    if (!has(formula.variables_, name)) formula.variables_.push_back(name);
    return 1.0;
  }).read();
  return formula.variables_.empty() ? std::nullopt : std::optional(formula);
} catch (const std::logic_error&) {
  return std::nullopt;
}

std::optional<std::int64_t> SizeFormula::value(const Sizes& sizes) const {
  if (!std::ranges::all_of(variables_, [&](const auto& name) { return sizes.contains(name); }))
    return std::nullopt;
  const double result = FormulaReader(text_, [&](const std::string& name) {
                          return static_cast<double>(sizes.at(name));
                        }).read();
  if (std::isnan(result)) return std::nullopt;
  // A sum of fractions may fall just short of the whole number that it is.
  constexpr double slack = 1e-9;
  constexpr double largest = 0x1p62;
  return static_cast<std::int64_t>(std::clamp(std::floor(result + slack), -largest, largest));
}

// Bisection suffices, since a size grows or shrinks steadily with those that it follows from.
std::optional<std::int64_t> SizeFormula::solve(const std::string& variable, std::int64_t result,
                                               Sizes sizes) const {
  const auto at = [&](std::int64_t size) {
    sizes[variable] = size;
    return value(sizes);
  };
  std::int64_t low = 0;
  std::int64_t high = std::int64_t{1} << 40;
  const bool grows = at(high) > at(1);
  while (low < high) {
    const std::int64_t middle = (low + high) / 2;
    if (grows ? at(middle) < result : at(middle) > result) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const bool repeats = contains(text_, "%") || contains(text_, "Mod") || at(low + 1) == result;
  return at(low) == result && !repeats ? std::optional(low) : std::nullopt;
}

}  // namespace infermeter
