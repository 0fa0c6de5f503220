#include "report/settings.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

struct Setting {
  std::string_view title;
  std::string (*value)(const Record&);
  bool shown_if_shared = true;
  bool needs_title = false;
};

template <typename Map, typename Format>
void add_pairs(Row& pairs, const Map& map, Format format) {
  for (const auto& [name, value] : map) pairs.push_back(fmt::format("{}={}", name, format(value)));
}

std::string runtime_of(const Record& record) {
  return trimmed(fmt::format("{} {}", record.runtime.name, record.runtime.version.value_or("")));
}

std::string sizes_of(const Record& record) {
  Row pairs;
  add_pairs(pairs, record.requested.shapes, format_shape);
  add_pairs(pairs, record.requested.dims, std::identity());
  return join(pairs, " ");
}

std::string options_of(const Record& record) {
  Row pairs;
  add_pairs(pairs, record.requested.options, std::identity());
  return join(pairs, " ");
}

constexpr auto settings = std::to_array<Setting>({
    {"runtime", runtime_of},
    {"install", [](const Record& r) { return r.requested.runtime_path.value_or("default"); },
     false},
    {"device", [](const Record& r) { return r.device; }},
    {"precision", [](const Record& r) { return r.precision; }},
    {"batch", [](const Record& r) { return std::to_string(r.batch); }, true, true},
    {"threads", [](const Record& r) { return std::to_string(r.threads); }, true, true},
    {"sizes", sizes_of},
    {"options", options_of},
    {"target", [](const Record& r) { return r.target; }, false},
});

bool varies(const Setting& setting, const std::vector<Record>& records) {
  return std::ranges::any_of(records, [&](const Record& record) {
    return setting.value(record) != setting.value(records.front());
  });
}

std::string phrase(std::string_view title, const std::string& value) {
  const auto* setting = std::ranges::find(settings, title, &Setting::title);
  return setting != settings.end() && setting->needs_title ? fmt::format("{} {}", title, value)
                                                           : value;
}

}  // namespace

VaryingSettings::VaryingSettings(const std::vector<Record>& records) : titles{"model"} {
  // Files of one name in different folders go by their paths.
  std::map<std::string, std::set<std::optional<std::string>>> paths;
  for (const Record& record : records) paths[record.model.name].insert(record.model.path);
  for (const Record& record : records) {
    rows.push_back(
        {paths[record.model.name].size() > 1 ? record.requested.model : record.model.name});
  }
  for (const Setting& setting : settings) {
    if (!varies(setting, records)) continue;
    titles.emplace_back(setting.title);
    for (std::size_t i = 0; i < records.size(); ++i) rows[i].push_back(setting.value(records[i]));
  }
}

std::string VaryingSettings::label(std::size_t record) const {
  Row phrases;
  for (std::size_t i = 0; i < titles.size(); ++i)
    phrases.push_back(phrase(titles[i], rows.at(record)[i]));
  std::erase(phrases, "");
  return one_line(join(phrases));
}

std::string shared_settings(const std::vector<Record>& records) {
  Row phrases;
  for (const Setting& setting : settings) {
    if (setting.shown_if_shared && !records.empty() && !varies(setting, records)) {
      phrases.push_back(phrase(setting.title, setting.value(records.front())));
    }
  }
  std::erase(phrases, "");
  return one_line(join(phrases));
}

}  // namespace infermeter
