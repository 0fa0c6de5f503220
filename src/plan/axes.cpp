#include "plan/axes.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "base/units.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

using Text = const std::string&;
using Value = std::optional<std::string>;
using Scope = Axis::Scope;

constexpr std::int64_t largest_size = std::int64_t{1} << 48;
constexpr int most_threads = 1024;
constexpr int most_copies = 256;
constexpr int most_tokens = 10'000'000;

Row one_of(Text item, const Row& known) {
  const std::string name = lower_case(item);
  if (has(known, name)) return {name};
  throw BadInput("'{}' is unknown{}; it takes {}", name, suggestion(name, known), join(known));
}

Row counts(Text item, std::int64_t largest = largest_size) {
  Row values;
  for (const std::int64_t count : parse_range(item, largest))
    values.push_back(std::to_string(count));
  return values;
}

// A value is a runtime's name, perhaps with an equals sign and the path of an install.
Row read_runtime(Text item) {
  const std::size_t equals = item.find('=');
  const std::string path = equals == std::string::npos ? "" : trimmed(item.substr(equals + 1));
  if (equals != std::string::npos && path.empty())
    throw BadInput("'{}' has no path after it", item);
  const std::string name = lower_case(trimmed(item.substr(0, equals)));
  const RuntimeDeclaration& runtime = runtime_named(name);
  if (path.empty()) return {runtime.name};
  if (lower_case(path) != "all")
    return {runtime.name + "=" + std::filesystem::absolute(path).string()};
  Row installs;
  for (const auto& library : find_installs(runtime))
    installs.push_back(runtime.name + "=" + library.string());
  // Without any install its points fail, and say how to get one.
  return installs.empty() ? Row{runtime.name} : installs;
}

void set_runtime(Point& point, Text /*key*/, Text value) {
  const std::size_t equals = value.find('=');
  point.runtime = value.substr(0, equals);
  if (equals != std::string::npos) point.runtime_path = value.substr(equals + 1);
}

Row read_device(Text item) {
  const std::string device = lower_case(item);
  const Row parts = split(device, ':');
  Row kinds(device_kinds.size());
  std::ranges::transform(device_kinds, kinds.begin(), &DeviceKind::name);
  one_of(parts[0], kinds);
  if (parts.size() > 2 || (parts.size() == 2 && parse_integer(parts[1]).value_or(-1) < 0)) {
    throw BadInput("'{}' is not a device like cuda:0", device);
  }
  if (parts[0] == "cpu" && parts.size() > 1)
    throw BadInput("'{}' is not a device: the CPU has no number", device);
  if (parts.size() > 1 && parts[1].size() > 4)
    throw BadInput("'{}' has too large a number", device);
  return {device};
}

template <auto Member>
void set_text(Point& point, Text /*key*/, Text value) {
  point.*Member = value;
}

template <auto Member>
Value get_text(const Point& point, Text /*key*/) {
  return point.*Member;
}

// A new axis needs only the first four members of its row.
const std::vector<Axis> table{
    {"signature", "NAME", "Which of a TFLite or ExecuTorch file's functions", nullptr,
     Scope::model},
    {"runtime", "NAME[=PATH]", "The runtime, and which install, or =all (suits the file)",
     read_runtime, Scope::runtime, set_runtime, get_text<&Point::runtime>},
    {"device", "NAME", "One that `infermeter devices` lists (cpu)", read_device, Scope::runtime,
     set_text<&Point::device>, get_text<&Point::device>},
    {"precision", "NAME", "fp32, fp16, bf16, tf32, or int8 with --data (the file's own)",
     [](Text item) {
       return one_of(item, {"fp32", "fp16", "bf16", "tf32", "int8"});
     },
     Scope::runtime, set_text<&Point::precision>, get_text<&Point::precision>},
    {"batch", "N", "The batch size (the file's own, or 1 if open)",
     [](Text item) { return counts(item); }, Scope::model,
     [](Point& point, Text, Text value) { point.batch = parse_integer(value); },
     [](const Point& point, Text) {
       return point.batch ? Value(std::to_string(*point.batch)) : Value();
     }},
    {"threads", "N|all", "The runtime's threads (1)",
     [](Text item) { return lower_case(item) == "all" ? Row{"all"} : counts(item, most_threads); },
     Scope::measuring, [](Point& point, Text, Text value) { point.threads = parse_integer(value); },
     [](const Point& point, Text) {
       return Value(point.threads ? std::to_string(*point.threads) : "all");
     }},
    {"shape", "NAME=1x3x8x8", "One input's shape",
     [](Text item) { return Row{format_shape(parse_shape(item))}; }, Scope::model,
     [](Point& point, Text key, Text value) { point.shapes[key] = parse_shape(value); },
     [](const Point& point, Text key) {
       return point.shapes.contains(key) ? Value(format_shape(point.shapes.at(key))) : Value();
     },
     "NAME"},
    {"dim", "NAME=N", "A named dimension, wherever it occurs",
     [](Text item) { return item == "0" ? Row{item} : counts(item); }, Scope::model,
     [](Point& point, Text key, Text value) { point.dims[key] = parse_integer(value).value(); },
     [](const Point& point, Text key) {
       return point.dims.contains(key) ? Value(std::to_string(point.dims.at(key))) : Value();
     },
     "NAME"},
    {"sizes", "open|fixed", "Whether the runtime is told a file's open sizes when it loads (open)",
     [](Text item) {
       return one_of(item, {"open", "fixed"});
     },
     Scope::runtime},
    {"option", "KEY=VALUE", "A setting of the runtime's own", nullptr, Scope::runtime,
     [](Point& point, Text key, Text value) { point.options[key] = value; },
     [](const Point& point, Text key) {
       return point.options.contains(key) ? Value(point.options.at(key)) : Value();
     },
     "KEY"},
    {"prompt", "N", "Time a language model's generation, after a prompt of so many tokens (128)",
     [](Text item) { return counts(item, most_tokens); }},
    {"generate", "N", "The same, with so many tokens made (32)",
     [](Text item) { return counts(item, most_tokens); }},
    {"on", "TARGET", "local, ssh://HOST, fleet[+tls]://HOST:PORT/KEY or tvm-rpc://...", nullptr,
     Scope::whole, set_text<&Point::target>, get_text<&Point::target>},
    {"concurrency", "N", "Also serve this many requests at once, each on a copy of the model",
     [](Text item) { return counts(item, most_copies); }, Scope::whole},
    {"rate", "200/s|max", "Also serve requests that arrive at random; max keeps to the gates",
     [](Text item) {
       return Row{lower_case(item) == "max" ? "max" : fmt::format("{:.7g}/s", parse_rate(item))};
     },
     Scope::whole},
};

void read_values(Axes& axes, const Axis& axis, Text text, const Row& known_keys) {
  std::vector<std::pair<std::string, std::string>> items;
  if (!axis.key_name.empty()) items = named_items(text, known_keys);
  for (Text item : axis.key_name.empty() ? items_of(text) : Row{}) items.emplace_back("", item);
  std::map<std::string, Row>& by_key = axes.values[axis.name];
  std::int64_t count = 0;
  for (const auto& [key, values] : by_key) count += std::ssize(values);
  for (const auto& [key, item] : items) {
    if (key.empty() && !axis.key_name.empty() && axis.name != "shape")
      throw BadInput("'{}' is not like {}", text,
                     axis.name == "dim" ? "sequence=128" : axis.value_name);
    const Row values = axis.read != nullptr ? axis.read(item) : Row{item};
    count += std::ssize(values);
    if (count > most_points) throw BadInput("it has more than the limit of {} values", most_points);
    by_key[key].insert(by_key[key].end(), values.begin(), values.end());
  }
}

}  // namespace

void Axis::apply(Point& point, Text key, Text value) const {
  if (set != nullptr) return set(point, key, value);
  point.choices[name] = value;
}

Value Axis::value_in(const Point& point, Text key) const {
  return get != nullptr ? get(point, key) : point.choice(name);
}

std::span<const Axis> all_axes() { return table; }

const Axis* find_axis(Text name) {
  const auto found = std::ranges::find(table, name, &Axis::name);
  return found == table.end() ? nullptr : &*found;
}

std::vector<const Axis*> further_axes() {
  std::vector<const Axis*> further;
  for (const Axis& axis : table) {
    if (axis.set == nullptr && !has({"sizes", "signature"}, axis.name)) further.push_back(&axis);
  }
  return further;
}

std::string singular_key(Text name) {
  if (name == "batches") return "batch";
  const std::string stem = name.substr(0, name.size() - (name.ends_with('s') ? 1 : 0));
  return find_axis(stem) != nullptr || has({"model", "input", "tag", "exclude"}, stem) ? stem
                                                                                       : name;
}

// A mistake is refused where it is typed, unless a comma in it may be part of a model's name.
void Axes::add(Text axis, Text text) try {
  typed[axis].push_back(text);
  read_values(*this, *find_axis(axis), text, {});
} catch (const BadInput&) {
  const std::size_t equals = text.rfind('=');
  if (!has({"shape", "dim"}, axis) || equals == std::string::npos || text.find(',') > equals) throw;
}

void Axes::add_input(const std::string& text) {
  if (trimmed(text).empty() || trimmed(text).ends_with('='))
    throw BadInput("'{}' is not like NAME=FILE.npy", text);
  typed["input"].push_back(text);
}

const std::map<std::string, Row>& Axes::by_key(Text axis) const {
  static const std::map<std::string, Row> none;
  return values.contains(axis) ? values.at(axis) : none;
}

Row Axes::of(Text axis) const {
  return by_key(axis).empty() ? Row{} : by_key(axis).begin()->second;
}

Axes Axes::matched_to(const Row& input_names, const Row& dim_names) const {
  Axes matched = *this;
  for (const std::string axis : {"shape", "dim"}) {
    matched.values.erase(axis);
    for (Text text : matched.typed[axis])
      naming("--" + axis, [&] {
        read_values(matched, *find_axis(axis), text, axis == "dim" ? dim_names : input_names);
      });
  }
  for (Text text : matched.typed["input"]) {
    naming("--input", [&] {
      const auto [name, value] = named_file(text, input_names);
      if (!matched.inputs.emplace(name, value).second)
        throw BadInput("input '{}' is given twice", name);
    });
  }
  return matched;
}

}  // namespace infermeter
