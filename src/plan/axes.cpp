#include "plan/axes.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t largest_size = std::int64_t{1} << 48;
constexpr int most_threads = 1024;

// A stray comma adds nothing, and one within braces is part of its item.
std::vector<std::string> items_of(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string& part : split(text, ',')) {
    const bool is_open = !items.empty() && std::ranges::count(items.back(), '{') >
                                               std::ranges::count(items.back(), '}');
    if (is_open) {
      items.back() += "," + part;
    } else {
      items.push_back(part);
    }
  }
  std::erase(items, "");
  if (items.empty()) throw BadInput("it needs a value");
  return items;
}

std::pair<std::string, std::string> split_at(const std::string& item, std::size_t equals) {
  if (equals == std::string::npos) return {"", trimmed(item)};
  return {trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1))};
}

void require_one_of(const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) == known.end()) {
    throw BadInput("'{}' is unknown{}; it takes {}", name, suggestion(name, known), join(known));
  }
}

template <typename T, typename Values>
void append(std::vector<T>& axis, const Values& values) {
  if (std::ssize(axis) + std::ssize(values) > most_points) {
    throw BadInput("it has more than the limit of {} values", most_points);
  }
  axis.insert(axis.end(), values.begin(), values.end());
}

using KnownNames = std::vector<std::string>;

// The longest of the names that the text gives a value to.
std::optional<std::string> leading_name(std::string_view text, const KnownNames& names) {
  std::optional<std::string> longest;
  for (const std::string& name : names) {
    if (text.starts_with(name + "=")) longest = std::max(longest, std::optional(name));
  }
  return longest;
}

void read_shapes(Axes& axes, const std::string& text, const KnownNames& names) {
  for (const auto& [name, value] : named_items(text, names))
    axes.shapes[name].push_back(parse_shape(value));
}

void read_dims(Axes& axes, const std::string& text, const KnownNames& names) {
  for (const auto& [name, value] : named_items(text, names)) {
    if (name.empty()) throw BadInput("'{}' is not like sequence=128", text);
    append(axes.dims[name], value == "0" ? Shape{0} : parse_range(value, largest_size));
    std::int64_t values = 0;
    for (const auto& dim : axes.dims) values += std::ssize(dim.second);
    if (values > most_points)
      throw BadInput("it has more than the limit of {} values", most_points);
  }
}

void read_input(Axes& axes, const std::string& text, const KnownNames& names) {
  const std::optional<std::string> known = leading_name(text, names);
  std::error_code error;
  const bool is_path = !known && std::filesystem::is_regular_file(text, error);
  auto [name, value] = split_at(text, known     ? known->size()
                                      : is_path ? std::string::npos
                                                : text.find('='));
  if (value.empty()) throw BadInput("'{}' is not like NAME=FILE.npy", text);
  if (!axes.inputs.emplace(known.value_or(name), value).second)
    throw BadInput("input '{}' is given twice", name);
}

// A mistake is refused where it is typed, unless a comma in it may be part of a name.
void read_early(const std::string& text, const std::function<void()>& read) try {
  read();
} catch (const BadInput&) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos || text.find(',') > equals) throw;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> named_items(const std::string& text,
                                                             const KnownNames& names) {
  std::vector<std::pair<std::string, std::string>> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::optional<std::string> known =
        leading_name(std::string_view(text).substr(start), names);
    if (known) start += known->size() + 1;
    // What lies before the next known name has the usual form.
    std::size_t end = text.find(',', start);
    while (end != std::string::npos && !leading_name(std::string_view(text).substr(end + 1), names))
      end = text.find(',', end + 1);
    std::string current = known.value_or("");
    for (const std::string& item : items_of(text.substr(start, end - start))) {
      auto [name, value] = split_at(item, item.substr(0, item.find('{')).rfind('='));
      if (!name.empty()) current = name;
      items.emplace_back(current, value);
    }
    start = std::min(end, text.size()) + 1;
  }
  return items;
}

std::string singular_axis(const std::string& name) {
  if (name == "batches") return "batch";
  const bool plural = has({"models", "runtimes", "devices", "precisions", "shapes", "dims",
                           "options", "inputs", "tags", "excludes", "signatures"},
                          name);
  return plural ? name.substr(0, name.size() - 1) : name;
}

std::vector<std::int64_t> parse_range(const std::string& text, std::int64_t largest) {
  std::vector<std::int64_t> numbers;
  for (const std::string& part : split(text, ':'))
    numbers.push_back(parse_integer(part).value_or(0));
  const std::int64_t first = numbers[0];
  const std::int64_t last = numbers.size() > 1 ? numbers[1] : first;
  const std::int64_t step = numbers.size() > 2 ? numbers[2] : 1;
  if (numbers.size() > 3 || first < 1 || last < first || step < 1) {
    throw BadInput("'{}' is not a positive whole number, or a rising range like 1:16 or 8:64:8",
                   text);
  }
  if (last > largest) throw BadInput("{} is above the limit of {}", last, largest);
  const std::int64_t count = (last - first) / step + 1;
  if (count > most_points)
    throw BadInput("'{}' has more than the limit of {} values", text, most_points);
  std::vector<std::int64_t> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

void Axes::add_runtimes(const std::string& text) {
  for (const std::string& item : items_of(text)) {
    const auto [name, rest] = split_at(item, item.find('='));
    if (rest.empty()) throw BadInput("'{}' has no path after it", item);
    const RuntimeDeclaration& runtime = runtime_named(lower_case(name.empty() ? rest : name));
    if (name.empty()) {
      runtimes.push_back({runtime.name});
    } else if (lower_case(rest) != "all") {
      runtimes.push_back({runtime.name, std::filesystem::absolute(rest)});
    } else {
      has_all_installs = true;
      const auto installs = find_installs(runtime);
      for (const auto& library : installs) runtimes.push_back({runtime.name, library});
      // Its points then fail, and say how to install it.
      if (installs.empty()) runtimes.push_back({runtime.name});
    }
  }
}

void Axes::add_devices(const std::string& text) {
  for (const std::string& device : items_of(lower_case(text))) {
    const std::vector<std::string> parts = split(device, ':');
    std::vector<std::string> kinds(device_kinds.size());
    std::ranges::transform(device_kinds, kinds.begin(), &DeviceKind::name);
    require_one_of(parts[0], kinds);
    if (parts.size() > 2 || (parts.size() == 2 && parse_integer(parts[1]).value_or(-1) < 0)) {
      throw BadInput("'{}' is not a device like cuda:0", device);
    }
    if (parts[0] == "cpu" && parts.size() > 1)
      throw BadInput("'{}' is not a device: the CPU has no number", device);
    if (parts.size() > 1 && parts[1].size() > 4)
      throw BadInput("'{}' has too large a number", device);
    devices.push_back(device);
  }
}

void Axes::add_precisions(const std::string& text) {
  for (const std::string& precision : items_of(lower_case(text))) {
    require_one_of(precision, {"fp32", "fp16", "bf16", "tf32"});
    precisions.push_back(precision);
  }
}

void Axes::add_batches(const std::string& text) {
  for (const std::string& item : items_of(text)) append(batches, parse_range(item, largest_size));
}

void Axes::add_threads(const std::string& text) {
  for (const std::string& item : items_of(lower_case(text))) {
    if (item == "all") {
      threads.emplace_back();
      continue;
    }
    append(threads, parse_range(item, most_threads));
  }
}

void Axes::add_shapes(const std::string& text) {
  typed_shapes.push_back(text);
  read_early(text, [&] { read_shapes(*this, text, {}); });
}

void Axes::add_dims(const std::string& text) {
  typed_dims.push_back(text);
  read_early(text, [&] { read_dims(*this, text, {}); });
}

void Axes::add_options(const std::string& text) {
  for (const auto& [key, value] : named_items(text)) {
    if (key.empty()) throw BadInput("'{}' is not like KEY=VALUE", text);
    options[key].push_back(value);
  }
}

void Axes::add_targets(const std::string& text) { append(targets, items_of(text)); }

void Axes::add_sizes(const std::string& text) {
  for (const std::string& choice : items_of(lower_case(text))) {
    require_one_of(choice, {"open", "fixed"});
    sizes.push_back(choice);
  }
}

void Axes::add_signatures(const std::string& text) { append(signatures, items_of(text)); }

void Axes::add_input(const std::string& text) {
  if (trimmed(text).empty() || trimmed(text).ends_with('='))
    throw BadInput("'{}' is not like NAME=FILE.npy", text);
  typed_inputs.push_back(text);
}

Axes Axes::matched_to(const KnownNames& input_names, const KnownNames& dim_names) const {
  Axes matched = *this;
  matched.shapes.clear();
  matched.dims.clear();
  for (const std::string& text : typed_shapes)
    naming("--shape", [&] { read_shapes(matched, text, input_names); });
  for (const std::string& text : typed_dims)
    naming("--dim", [&] { read_dims(matched, text, dim_names); });
  for (const std::string& text : typed_inputs)
    naming("--input", [&] { read_input(matched, text, input_names); });
  return matched;
}

}  // namespace infermeter
