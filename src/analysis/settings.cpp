#include "analysis/settings.hpp"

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

constexpr auto settings = std::to_array<Setting>({
    {"runtime", runtime_of},
    {"install", [](const Record& r) { return r.requested.runtime_path.value_or("default"); },
     false},
    {"device", [](const Record& r) { return r.device; }},
    {"precision", [](const Record& r) { return r.precision; }},
    {"batch", [](const Record& r) { return std::to_string(r.batch); }, true, true},
    {"threads", [](const Record& r) { return std::to_string(r.threads); }, true, true},
    {"sizes", sizes_of},
    {"sizing", [](const Record& r) { return r.sizes.value_or(""); }, false, true},
    {"signature", [](const Record& r) { return r.model.signature.value_or(""); }, false, true},
    {"options", options_of},
    {"variables", variables_of},
    {"inputs", given_inputs_of, false},
    {"clocks", clocks_of, false},
    {"limits", limits_of, false},
    {"power mode", [](const Record& r) { return r.platform.power_mode.value_or(""); }, false, true},
    {"cores", [](const Record& r) { return r.method.affinity.value_or("all"); }, false, true},
    {"machine", machine_of, false},
});

bool varies(const Setting& setting, const std::vector<Record>& records) {
  return std::ranges::any_of(records, [&](const Record& record) {
    return setting.value(record) != setting.value(records.front());
  });
}

std::string phrase(std::string_view title, const std::string& value) {
  const auto* setting = std::ranges::find(settings, title, &Setting::title);
  return setting != settings.end() && setting->needs_title && !value.empty()
             ? fmt::format("{} {}", title, value)
             : value;
}

}  // namespace

std::string runtime_of(const Record& record) {
  return trimmed(fmt::format("{} {}", record.runtime.name, record.runtime.version.value_or(""))) +
         (is_untuned(record) ? " (untuned)" : "");
}

bool is_untuned(const Record& record) { return has_warning(record, "untuned"); }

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

std::string variables_of(const Record& record) {
  Row pairs;
  add_pairs(pairs, record.platform.variables, std::identity());
  return join(pairs, " ");
}

std::string limits_of(const Record& record) {
  Row limits;
  for (const auto& [clock, limit] : record.platform.clock_limits)
    limits.push_back(fmt::format("{} {}", clock, limit));
  if (const auto& quota = record.platform.cpu_quota)
    limits.push_back(fmt::format("{:.3g} cores", *quota));
  return join(limits);
}

std::string given_inputs_of(const Record& record) {
  Row pairs;
  add_pairs(pairs, record.requested.inputs, std::identity());
  return join(pairs, " ");
}

std::string machine_of(const Record& record) {
  return record.platform.host + (record.target == "local" ? "" : " at " + record.target);
}

std::string clocks_of(const Record& record) {
  return record.method.pin_clocks ? "pinned" : "unpinned";
}

std::string errors_of(const Record& record) {
  Row errors;
  if (record.error) errors.push_back(*record.error);
  for (const auto& [field, error] : record.failed_passes)
    errors.push_back(fmt::format("no {}: {}", field, error));
  return join(errors, "; ");
}

std::string warning_codes(const Record& record) {
  Row codes;
  for (const Warning& warning : record.warnings) codes.push_back(warning.code);
  return join(codes);
}

Row model_labels(const std::vector<Record>& records) {
  std::map<std::string, std::set<std::optional<std::string>>> paths;
  for (const Record& record : records) paths[record.model.name].insert(record.model.path);
  Row labels;
  std::map<std::string, std::set<std::string>> digests;
  for (const Record& record : records) {
    labels.push_back(paths[record.model.name].size() > 1 ? record.requested.model
                                                         : record.model.name);
    // A point that failed early has no digest of its generated weights.
    if (!record.error) digests[labels.back()].insert(record.model.digest);
  }
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (digests[labels[i]].size() > 1) labels[i] += " #" + records[i].model.digest.substr(0, 6);
  }
  return labels;
}

VaryingSettings::VaryingSettings(const std::vector<Record>& records) : titles{"model"} {
  for (std::string& label : model_labels(records)) rows.push_back({std::move(label)});
  for (const Setting& setting : settings) {
    if (!varies(setting, records)) continue;
    titles.emplace_back(setting.title);
    for (std::size_t i = 0; i < records.size(); ++i) rows[i].push_back(setting.value(records[i]));
  }
}

std::string VaryingSettings::label(std::size_t record) const { return label_without(record, {}); }

std::string VaryingSettings::label_without(std::size_t record, const Row& omitted_titles) const {
  Row phrases;
  for (std::size_t i = 0; i < titles.size(); ++i) {
    if (!has(omitted_titles, titles[i])) phrases.push_back(phrase(titles[i], rows.at(record)[i]));
  }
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
