#include "analysis/settings.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/lists.hpp"
#include "plan/axes.hpp"
#include "prepare/git/checkout.hpp"

namespace infermeter {
namespace {

template <typename Map, typename Format = std::identity>
std::string format_pairs(const Map& map, Format format = {}) {
  Row pairs;
  for (const auto& [name, value] : map) pairs.push_back(fmt::format("{}={}", name, format(value)));
  return join(pairs, " ");
}

using R = const Record&;
using enum Setting::Use;

// A pipeline's own setting is only a summary of stages that differ in it.
template <auto Member>
std::string by_stage(R record) {
  const Row values = transformed(
      stages_in(record), [](const StageRecord& stage) { return fmt::format("{}", stage.*Member); });
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()
             ? ""
             : join(values, "+");
}

std::string sizing_of(R record) {
  return record.sizes.value_or(is_pipeline(record.requested) ? record.requested.sizes().value_or("")
                                                             : "");
}

constexpr int always = in_tables | in_captions | in_charts;
constexpr int machine = in_tables | in_charts | of_machine;

const std::vector<Setting> own_settings{
    {"runtime", runtime_of, always},
    {"install", [](R r) { return r.requested.runtime_path.value_or("default"); }, in_tables},
    {"device", [](R r) { return r.device; }, always},
    {"precision", [](R r) { return r.precision; }, always},
    {"batch", [](R r) { return std::to_string(r.batch); }, always | with_title},
    {"threads", [](R r) { return std::to_string(r.threads); }, always | with_title},
    {"stages' batches", by_stage<&StageRecord::batch>, in_tables | with_title},
    {"stages' threads", by_stage<&StageRecord::threads>, in_tables | with_title},
    {"sizes", sizes_of, in_tables | in_captions},
    {"sizing", sizing_of, in_tables | with_title},
    {"signature", [](R r) { return r.model.signature.value_or(""); }, in_tables | with_title},
    {"options", options_of, in_tables | in_captions},
    {"variables", variables_of, machine | in_captions},
    {"inputs", given_inputs_of, in_tables},
    {"clocks", clocks_of, machine},
    {"limits", limits_of, machine},
    {"power mode", [](R r) { return r.platform.power_mode.value_or(""); }, machine | with_title},
    {"cores", [](R r) { return r.method.affinity.value_or("all"); }, in_tables | with_title},
    {"machine", machine_of, in_tables | in_charts},
    // A model's own sizing and signature would part it from other models on a chart.
    {"sizing", [](R r) { return r.requested.sizes().value_or(""); }, in_charts},
    {"signature", [](R r) { return r.requested.signature().value_or(""); }, in_charts},
    {"usable cores", [](R r) { return fmt::format("{}", fmt::join(r.platform.affinity, " ")); },
     in_charts | of_machine},
    {"governor", [](R r) { return r.platform.governor.value_or("none"); }, in_charts | of_machine},
    {"kernel", [](R r) { return r.platform.kernel; }, in_charts | of_machine},
    {"host", [](R r) { return r.platform.host; }, of_machine},
    {"target", [](R r) { return r.target; }, of_machine},
    {"cpu", [](R r) { return r.platform.cpu; }, of_machine},
    {"architecture", [](R r) { return r.platform.architecture; }, of_machine},
    {"cores", [](R r) { return std::to_string(r.platform.cores); }, of_machine},
    {"os", [](R r) { return r.platform.os; }, of_machine},
    {"infermeter", [](R r) { return r.infermeter_version; }, of_machine},
};

bool varies(const Setting& setting, const std::vector<Record>& records) {
  return std::ranges::any_of(records, [&](const Record& record) {
    return setting.value(record) != setting.value(records.front());
  });
}

std::string phrase(std::string_view title, const std::string& value) {
  static const std::vector<Setting> titled = settings_for(with_title);
  return std::ranges::count(titled, title, &Setting::title) > 0 && !value.empty()
             ? fmt::format("{} {}", title, value)
             : value;
}

// An absolute path may lead through a temporary folder, so it keeps only the folders that tell it
// from the others.
std::string short_path(const Record& record, const std::set<std::optional<std::string>>& paths) {
  std::string typed = record.requested.model;
  if (git::is_git_name(typed)) typed = record.model.path.value();
  for (auto slash = typed.rfind('/'); typed.starts_with('/') && slash > 0;) {
    slash = typed.rfind('/', slash - 1);
    const auto is_alike = [&](const auto& other) {
      return other != record.model.path && other.value_or("").ends_with(typed.substr(slash));
    };
    if (slash > 0 && std::ranges::none_of(paths, is_alike)) return "…" + typed.substr(slash);
  }
  return typed;
}

}  // namespace

std::vector<Setting> settings_for(Setting::Use use) {
  std::vector<Setting> all = own_settings;
  for (const Axis* axis : further_axes())
    all.push_back({axis->name, [axis](R r) { return axis->value_in(r.requested).value_or(""); },
                   always | with_title});
  std::erase_if(all, [&](const Setting& setting) { return (setting.uses & use) == 0; });
  return all;
}

std::string runtime_of(const Record& record) {
  return trimmed(fmt::format("{} {}", record.runtime.name, record.runtime.version.value_or(""))) +
         (is_untuned(record) ? " (untuned)" : "");
}

bool is_untuned(const Record& record) { return has_warning(record, "untuned"); }

std::string sizes_of(const Record& record) {
  Row parts{format_pairs(record.requested.shapes, format_shape),
            format_pairs(record.requested.dims)};
  std::erase(parts, "");
  return join(parts, " ");
}

std::string options_of(const Record& record) { return format_pairs(record.requested.options); }

std::string variables_of(const Record& record) { return format_pairs(record.platform.variables); }

std::string limits_of(const Record& record) {
  Row limits;
  for (const auto& [clock, limit] : record.platform.clock_limits)
    limits.push_back(fmt::format("{} {}", clock, limit));
  if (const auto& quota = record.platform.cpu_quota)
    limits.push_back(fmt::format("{:.3g} cores", *quota));
  return join(limits);
}

std::string given_inputs_of(const Record& record) {
  std::map<std::string, std::string> given = record.requested.inputs;
  if (const auto data = record.requested.data()) given["data"] = *data;
  return format_pairs(given);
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
  return join(transformed(record.warnings, &Warning::code));
}

Row model_labels(const std::vector<Record>& records) {
  std::map<std::string, std::set<std::optional<std::string>>> paths;
  for (const Record& record : records) paths[record.model.name].insert(record.model.path);
  Row labels;
  std::map<std::string, std::set<std::string>> digests;
  for (const Record& record : records) {
    labels.push_back(paths[record.model.name].size() > 1
                         ? short_path(record, paths[record.model.name])
                         : record.model.name);
    if (record.model.revision && git::is_git_name(record.requested.model))
      labels.back() += " at " + short_id(*record.model.revision);
    // A point that failed early has no digest of its generated weights.
    if (!record.error) digests[labels.back()].insert(record.model.digest);
  }
  for (std::size_t i = 0; i < records.size(); ++i) {
    const ModelIdentity& model = records[i].model;
    if (digests[labels[i]].size() > 1)
      labels[i] += model.last_change ? " at " + short_id(model.last_change->id)
                                     : " #" + model.digest.substr(0, 6);
  }
  return labels;
}

VaryingSettings::VaryingSettings(const std::vector<Record>& records) : titles{"model"} {
  for (std::string& label : model_labels(records)) rows.push_back({std::move(label)});
  for (const Setting& setting : settings_for(in_tables)) {
    if (!varies(setting, records)) continue;
    titles.emplace_back(setting.title);
    for (std::size_t i = 0; i < records.size(); ++i) rows[i].push_back(setting.value(records[i]));
  }
}

std::string VaryingSettings::label(std::size_t record, const Row& omitted_titles) const {
  Row phrases;
  for (std::size_t i = 0; i < titles.size(); ++i) {
    if (!has(omitted_titles, titles[i])) phrases.push_back(phrase(titles[i], rows.at(record)[i]));
  }
  std::erase(phrases, "");
  return one_line(join(phrases));
}

Row setting_labels(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  Row labels;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::string label = settings.label(i, {"model"});
    labels.push_back(label.empty() ? records[i].device : label);
  }
  return labels;
}

std::string shared_settings(const std::vector<Record>& records) {
  Row phrases;
  for (const Setting& setting : settings_for(in_captions)) {
    if (!records.empty() && !varies(setting, records)) {
      phrases.push_back(phrase(setting.title, setting.value(records.front())));
    }
  }
  std::erase(phrases, "");
  return one_line(join(phrases));
}

}  // namespace infermeter
