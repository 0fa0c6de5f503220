// A runtime declares its recipe as pairs of a pattern and a line. A line without a pattern is
// always given. Any other is given for each fact of the setting that matches it, and has no line
// yet:
//   device cuda:0, precision fp16 on cuda, option KEY=VALUE   these are as the words say
//   fixed dimension, unnamed dimension, fixed shapes          the runtime is to be told the sizes
// In a line, {model}, {threads} and {index} stand for the point's, and {key}, {value} and {switch}
// for the fact's, as Python writes them.

#include "analysis/recipe.hpp"

#include <algorithm>
#include <regex>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

struct Fact {
  std::string words;
  Json key;
  Json value;
  bool must_be_told = false;
  bool has_line = false;
};

std::string for_shell(const std::string& word) {
  if (std::regex_match(word, std::regex(R"([\w./:=+,-]+)"))) return word;
  return "'" + std::regex_replace(word, std::regex("'"), R"('\'')") + "'";
}

void add_size_facts(std::vector<Fact>& facts, const Subject& subject,
                    const ResolvedModel& resolved) {
  Json shapes = Json::object();
  std::map<std::string, std::int64_t> named;
  for (std::size_t i = 0; i < resolved.inputs.size(); ++i) {
    const Port& declared = resolved.declared[i];
    const Shape shape = resolved.inputs[i].shape().value();
    const bool is_told = declared.shape() ? declared.shape() != shape : subject.sizes == "fixed";
    if (!is_told) continue;
    shapes[declared.name] = shape;
    bool has_unnamed = !declared.dimensions;
    for (std::size_t axis = 0; declared.dimensions && axis < declared.dimensions->size(); ++axis) {
      const auto& [size, name] = (*declared.dimensions)[axis];
      if (!size && !name.empty()) named[name] = shape.at(axis);
      has_unnamed |= !size && name.empty();
    }
    if (has_unnamed) facts.push_back({"unnamed dimension", declared.name, shape});
  }
  for (const auto& [name, size] : named) facts.push_back({"fixed dimension", name, size});
  if (!shapes.empty()) facts.push_back({"fixed shapes", {}, shapes});
}

std::vector<Fact> facts_of(const Subject& subject, const ResolvedModel& resolved) {
  const Point& point = subject.point;
  std::vector<Fact> facts{
      {"device " + point.device, point.device_kind(), {}, true},
      {fmt::format("precision {} on {}", subject.precision(), point.device_kind())}};
  for (const auto& [key, value] : point.options) {
    const bool is_word = has({"true", "false"}, lower_case(value));
    facts.push_back(
        {fmt::format("option {}={}", key, value), key,
         is_word && contains(key, ".") ? (lower_case(value) == "true" ? "1" : "0") : value, true});
  }
  add_size_facts(facts, subject, resolved);
  return facts;
}

std::string filled_in(const std::string& line, std::map<std::string, std::string> words,
                      const Fact& fact) {
  const bool is_off = fact.value.is_string() &&
                      has({"0", "false", "off", "no"}, lower_case(fact.value.get<std::string>()));
  words.insert({{"key", json_text(fact.key)},
                {"value", json_text(fact.value)},
                {"switch", is_off ? "False" : "True"}});
  static const std::regex placeholder(R"(\{(\w+)\})");
  std::string text;
  auto rest = line.begin();
  for (std::smatch found; std::regex_search(rest, line.end(), found, placeholder);
       rest = found[0].second)
    text += found.prefix().str() + words.at(found[1]);
  text.append(rest, line.end());
  return text.empty() ? "" : text + "\n";
}

// Adds the commands that make the file to load, and returns its name.
std::string file_to_load(const Subject& subject, const RuntimeDeclaration& runtime,
                         std::string& text) {
  const Point& point = subject.point;
  const auto add_command = [&](const Row& words) {
    text += "# First: " + one_line(join(transformed(words, for_shell), " ")) + "\n";
  };
  const std::string stem = std::regex_replace(
      subject.model.path ? std::filesystem::path(subject.model.name).stem().string()
                         : subject.model.name,
      std::regex(":"), "-");
  const bool is_compiled = has(runtime.compiles, subject.model.format);
  const bool is_converted = point.asks_for_int8()
                                ? !contains(subject.loadable.precision, "int8")
                                : subject.precision() != subject.loadable.precision &&
                                      point.precision != "tf32" &&
                                      has(runtime.converts_on, point.device_kind());
  if (!is_compiled && !is_converted) {
    if (subject.model.path)
      return git::is_git_name(point.model) ? *subject.model.path : point.model;
    add_command({"infermeter", "networks", point.model, "--save", stem + ".onnx"});
    return stem + ".onnx";
  }
  Row words{"infermeter", "compile", point.model};
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (point.precision) add("--precision", *point.precision);
  if (point.asks_for_int8()) add("--data", point.data().value());
  if (point.batch) add("--batch", std::to_string(*point.batch));
  for (const auto& [name, size] : point.dims) add("--dim", fmt::format("{}={}", name, size));
  for (const auto& [name, shape] : point.shapes) add("--shape", name + "=" + format_shape(shape));
  for (const auto& [name, value] : point.inputs) add("--input", fmt::format("{}={}", name, value));
  if (is_compiled) {
    add("--runtime", point.runtime);
    add("--device", point.device);
    for (const auto& [key, value] : point.options)
      add("--option", fmt::format("{}={}", key, value));
  }
  add("--save",
      is_compiled ? "./" + stem + ".so" : fmt::format("{}-{}.onnx", stem, point.precision.value()));
  add_command(words);
  return words.back();
}

}  // namespace

std::string recipe_for(const Point& point, const Platform& target, Preparer& preparer) {
  std::string text;
  for (const Stage& stage : point.stages)
    text += fmt::format("{}# The stage {}\n{}", text.empty() ? "" : "\n", one_line(stage.name),
                        recipe_for(stage.point, target, preparer));
  if (is_pipeline(point)) return text;

  const Subject subject = preparer.check(point, target);
  const RuntimeDeclaration& runtime = runtime_named(point.runtime);
  const std::size_t colon = point.device.find(':');
  const std::map<std::string, std::string> words{
      {"model", json_text(file_to_load(subject, runtime, text))},
      {"threads", std::to_string(threads_for(point, target))},
      {"index", colon == std::string::npos ? "0" : point.device.substr(colon + 1)}};
  std::vector<Fact> facts = facts_of(subject, preparer.outline(point, target));
  for (const auto& [pattern, line] : runtime.recipe) {
    if (pattern.empty()) text += filled_in(line, words, {});
    for (Fact& fact : facts) {
      if (!fact.has_line && matches(pattern, fact.words)) {
        text += filled_in(line, words, fact);
        fact.has_line = true;
      }
    }
  }
  for (const Fact& fact : facts) {
    if (fact.must_be_told && !fact.has_line)
      text += fmt::format("# Also set the {}.\n", one_line(fact.words));
  }
  if (subject.batch > 1) text += fmt::format("# Give each call {} samples.\n", subject.batch);
  return text;
}

}  // namespace infermeter
