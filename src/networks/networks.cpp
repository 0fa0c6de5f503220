#include "networks/networks.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "networks/imagenet.hpp"
#include "networks/nb201_network.hpp"
#include "networks/nb201_selection.hpp"
#include "networks/random/random_networks.hpp"

namespace infermeter::networks {
namespace {

struct Entry {
  std::string_view name;
  Blueprint (*build)();
};

constexpr auto entries = std::to_array<Entry>({
    {"resnet-18", [] { return resnet(18); }},
    {"resnet-34", [] { return resnet(34); }},
    {"resnet-50", [] { return resnet(50); }},
    {"vgg-16", [] { return vgg(16); }},
    {"vgg-19", [] { return vgg(19); }},
    {"densenet-121", densenet121},
    {"inception_v3", inception_v3},
    {"mobilenet", mobilenet_v1},
    {"mobilenet_v2", mobilenet_v2},
    {"squeezenet_v1.0", [] { return squeezenet(0); }},
    {"squeezenet_v1.1", [] { return squeezenet(1); }},
    {"alexnet", alexnet},
    {"googlenet", googlenet},
});

const nb201::DataSet* data_set_of(const std::string& name) {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos || !name.starts_with("nb201")) return nullptr;
  std::string prefix = name.substr(0, colon);
  if (prefix == "nb201-cifar10") prefix = "nb201";
  std::vector<std::string> prefixes;
  for (const nb201::DataSet& data_set : nb201::data_sets) {
    if (data_set.prefix == prefix) return &data_set;
    prefixes.emplace_back(data_set.prefix);
  }
  throw BadInput("unknown NAS-Bench-201 data set '{}'; there are {}", prefix, join(prefixes));
}

std::string selection_of(const std::string& name) {
  return trimmed(name.substr(name.find(':') + 1));
}

nb201::Cell cell_of(const std::string& name) {
  return nb201::cell_at(nb201::indices_of(selection_of(name)).front());
}

}  // namespace

const std::vector<std::string>& named_networks() {
  static const std::vector<std::string> names =
      transformed(entries, [](const Entry& entry) { return std::string(entry.name); });
  return names;
}

std::vector<std::string> expand_name(const std::string& text) {
  const std::string name = lower_case(trimmed(text));
  if (std::ranges::find(entries, name, &Entry::name) != entries.end()) return {name};
  if (const auto drawn = random::parse_name(name)) return {drawn->text()};
  std::vector<std::string> names;
  if (const nb201::DataSet* data_set = data_set_of(name)) {
    for (const int index : nb201::indices_of(selection_of(name)))
      names.push_back(fmt::format("{}:{}", data_set->prefix, index));
  }
  return names;
}

std::vector<std::string> rejoin_lists(const std::vector<std::string>& items) {
  std::vector<std::string> names;
  for (const std::string& item : items) {
    const bool goes_on = !names.empty() && !contains(names.back(), "*") &&
                         data_set_of(lower_case(names.back())) != nullptr &&
                         nb201::is_selection(lower_case(item));
    goes_on ? names.back() += "," + item : names.emplace_back(item);
  }
  return names;
}

Blueprint blueprint_of(const std::string& name) {
  if (const auto drawn = random::parse_name(name)) return random::draw(*drawn).blueprint;
  if (const nb201::DataSet* data_set = data_set_of(name)) {
    return nb201::network(name, *data_set, cell_of(name));
  }
  const auto* entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) throw BadInput("there is no built-in network '{}'", name);
  return entry->build();
}

std::optional<std::string> architecture_of(const std::string& name) {
  if (data_set_of(name) == nullptr) return std::nullopt;
  return nb201::format_cell(cell_of(name));
}

}  // namespace infermeter::networks
