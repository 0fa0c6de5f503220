#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "analysis/figures.hpp"
#include "analysis/ranking_figure.hpp"
#include "analysis/series.hpp"
#include "analysis/settings.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "passes/spec.hpp"
#include "record/layer_diff.hpp"
#include "report/layer_tables.hpp"
#include "report/page/page.hpp"
#include "report/terminal.hpp"
#include "stats/descriptive.hpp"
#include "stats/ranking.hpp"

namespace infermeter {
namespace {

using Positions = std::vector<std::size_t>;
using Values = std::vector<std::optional<double>>;

// Unlike a terminal's table, this gives each dimension and option a column of its own.
std::vector<std::pair<std::string, std::string>> settings_of(const Record& record,
                                                             bool has_several_installs) {
  const Point& point = record.requested;
  static const std::vector<Setting> shown = settings_for(Setting::in_charts);
  std::vector<std::pair<std::string, std::string>> settings{
      {"install", has_several_installs ? record.runtime.library.value_or("") : ""}};
  for (const Setting& setting : shown)
    settings.emplace(settings.end() - 1, setting.title, setting.value(record));
  for (const auto& [name, size] : point.dims)
    settings.emplace_back("dim " + name, std::to_string(size));
  for (const auto& [name, shape] : point.shapes)
    settings.emplace_back("shape " + name, format_shape(shape));
  for (const auto& [key, value] : point.options) settings.emplace_back("option " + key, value);
  for (const auto& [name, file] : point.inputs) settings.emplace_back("input " + name, file);
  if (const auto data = point.data()) settings.emplace_back("data", *data);
  return settings;
}

struct SettingColumn {
  std::string name;
  std::vector<std::string> values;  // One for each record.
};

std::vector<SettingColumn> varying_settings(const std::vector<Record>& records) {
  std::map<std::string, std::set<std::optional<std::string>>> installs;
  for (const Record& record : records) installs[runtime_of(record)].insert(record.runtime.library);
  std::vector<SettingColumn> settings;
  for (std::size_t i = 0; i < records.size(); ++i) {
    for (auto& [name, value] :
         settings_of(records[i], installs[runtime_of(records[i])].size() > 1)) {
      auto setting = std::ranges::find(settings, name, &SettingColumn::name);
      if (setting == settings.end())
        setting = settings.insert(setting, {name, Row(records.size())});
      setting->values[i] = std::move(value);
    }
  }
  std::erase_if(settings, [](const SettingColumn& setting) {
    return std::ranges::count(setting.values, setting.values[0]) == std::ssize(setting.values);
  });
  return settings;
}

// A file's commits are one model, whose history has a chart of its own. Two versions are a
// comparison, and both stay.
std::set<std::size_t> older_commits(const std::vector<Series>& histories,
                                    const std::vector<Record>& records) {
  std::set<std::size_t> older;
  for (const Series& series : histories) {
    const std::string& newest = records[series.entries.back().record].model.digest;
    for (const Series::Entry& entry : series.entries) {
      const ModelIdentity& model = records[entry.record].model;
      if (series.versions > 2 && model.revision && model.digest != newest)
        older.insert(entry.record);
    }
  }
  return older;
}

// For each combination of settings, the newest record of each model, unless that failed.
std::map<Row, Positions> charted_groups(const std::vector<Record>& records, const Row& models,
                                        const std::vector<SettingColumn>& settings,
                                        const std::set<std::size_t>& left_out) {
  std::map<Row, std::map<std::string, std::size_t>> newest;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (left_out.contains(i)) continue;
    const Row key = transformed(settings, [&](const auto& setting) { return setting.values[i]; });
    newest[key][models[i]] = i;
  }
  std::map<Row, Positions> groups;
  for (const auto& [key, by_model] : newest) {
    for (const auto& [model, i] : by_model) {
      if (records[i].latency_ms) groups[key].push_back(i);
    }
  }
  return groups;
}

// Some records' latencies against another figure.
struct Scatter {
  Positions points;
  std::string_view column;
  std::vector<double> latencies;
  std::vector<double> others;

  Scatter(const std::vector<Record>& records, const RankingFigure& latency, const Positions& among,
          const Values& figure)
      : column(latency.column()) {
    std::ranges::copy_if(among, std::back_inserter(points),
                         [&](std::size_t i) { return figure[i].has_value(); });
    for (const std::size_t i : points) {
      latencies.push_back(latency.of(records[i]));
      others.push_back(*figure[i]);
    }
    if (std::ranges::none_of(points,
                             [&](std::size_t i) { return records[i].corrected_ms.has_value(); }))
      column = "median_ms";
  }

  Json json() const { return {{"points", points}, {"latency", column}}; }
};

Values values_of(const std::vector<Record>& records, const Figure& figure) {
  return transformed(records, [&](const Record& record) { return figure.number(record); });
}

Json correlations(const std::vector<Record>& records, const RankingFigure& latency,
                  const std::map<Row, Positions>& groups) {
  const Values macs = values_of(records, column_named("macs"));
  Json list = Json::array();
  for (const auto& [key, members] : groups) {
    const Scatter scatter(records, latency, members, macs);
    if (scatter.points.size() < 3) continue;
    Json& entry = list.emplace_back(scatter.json());
    entry["kendall"] = stats::kendall_tau(scatter.others, scatter.latencies);
    entry["spearman"] = stats::spearman_rho(scatter.others, scatter.latencies);
  }
  return list;
}

Json front_of(Scatter scatter, const std::string& figure, const std::string& title, double sign) {
  for (double& value : scatter.others) value *= sign;
  Json front = scatter.json();
  front.update({{"figure", figure}, {"title", title}, {"front", Json::array()}});
  for (const std::size_t at : stats::pareto_front(scatter.latencies, scatter.others)) {
    front["front"].push_back(scatter.points[at]);
  }
  return front;
}

// Accuracies on other labels cannot be compared, so the front is that of the newest record's.
void add_measured_accuracy(Json& fronts, const std::vector<Record>& records,
                           const RankingFigure& latency, Positions among) {
  const Figure& figure = figure_named(accuracy_section);
  const auto labels_of = in_section(accuracy_section, "/labels_digest");
  std::erase_if(among, [&](std::size_t i) { return !figure.number(records[i]); });
  if (among.empty()) return;
  const Cell newest = labels_of(records[among.back()]);
  std::erase_if(among, [&](std::size_t i) { return labels_of(records[i]) != newest; });
  fronts.push_back(front_of({records, latency, among, values_of(records, figure)},
                            std::string(figure.column), "top-1 accuracy", -1));
}

// The slowest 1% is left out, so that one slow call cannot flatten the rest.
Json histogram_of(const Record& record) {
  const std::vector<double> samples = samples_ms(record);
  if (samples.empty()) return nullptr;
  std::vector<int> counts(std::clamp<std::size_t>(samples.size() / 4, 6, 40));
  const double low = std::ranges::min(samples);
  const double high = std::max(
      stats::upper_quantile(samples, 0.99).value_or(std::ranges::max(samples)), low * 1.001);
  int beyond = 0;
  for (const double sample : samples) {
    const auto bin = static_cast<std::size_t>((sample - low) / (high - low) *
                                              static_cast<double>(counts.size()));
    ++(sample > high ? beyond : counts[std::min(bin, counts.size() - 1)]);
  }
  return {{"low", low}, {"high", high}, {"counts", counts}, {"beyond", beyond}};
}

// Adds the newest records' layers, as many as a page holds. Returns how many are left out.
std::size_t add_layers(Json& column, const std::vector<Record>& records) {
  constexpr std::size_t most_layers = 50'000;
  column = Json(records.size(), nullptr);
  std::size_t layers = 0;
  std::size_t left_out = 0;
  for (std::size_t i = records.size(); i-- > 0;) {
    const Record& record = records[i];
    if (!record.layers) continue;
    if (layers > most_layers) {
      ++left_out;
      continue;
    }
    layers += record.layers->size();
    Json types = Json::array();
    for (const TypeTotal& type : totals_by_type(*record.layers))
      types.push_back({{"op", type.op}, {"layers", type.layers}, {"ms", type.ms}});
    column[i] = {{"isolated", record.layer_pass.value().isolated},
                 {"rows", record.layers},
                 {"types", types},
                 {"sum_ms", total_ms(*record.layers)},
                 {"unattributed_ms", record.unattributed_ms},
                 {"batch", record.batch}};
    for (const char* section :
         {groups_section, roofs_section, layer_diff_section, baseline_section})
      column[i][section] = record.section<Json>(section);
  }
  return left_out;
}

Json machines_of(const std::vector<Record>& records) {
  struct Machine {
    std::size_t points = 0;
    std::set<std::string> runtimes;
    std::set<std::string> devices;
  };
  std::map<std::string, Machine> by_platform;
  for (const Record& record : records) {
    Machine& machine = by_platform[json_text(record.platform)];
    ++machine.points;
    if (record.runtime.version) machine.runtimes.insert(runtime_of(record));
    if (!record.placement) continue;
    Row parts{record.placement->device_name.value_or("unnamed")};
    for (const auto& [name, version] : record.placement->versions)
      parts.push_back(fmt::format("{} {}", name, version));
    machine.devices.insert(record.device + ": " + join(parts));
  }
  Json list = Json::array();
  for (const auto& [platform, machine] : by_platform) {
    list.emplace_back(Json::parse(platform))
        .update({{"points", machine.points},
                 {"runtimes", machine.runtimes},
                 {"devices", machine.devices}});
  }
  return list;
}

// A column for each figure that the page shows, and one for each pass that draws a chart.
Json table_of(const std::vector<Record>& records) {
  Json table;
  for (const Figure* figure : columns()) {
    if (figure->shown == Shown::in_exports) continue;
    Json& values = table[std::string(figure->column)];
    for (const Record& record : records) {
      const Cell cell = figure->read(record);
      Json& value = values.emplace_back();
      if (const auto* number = std::get_if<double>(&cell)) value = *number;
      if (const auto* text = std::get_if<std::string>(&cell)) value = *text;
    }
  }
  for (const Record& record : records) {
    table["histogram"].push_back(histogram_of(record));
    for (const PassSpec& pass : passes()) {
      if (pass.chart != nullptr) table[pass.name].push_back(pass.chart(record));
    }
  }
  return table;
}

// The figures that the page's own table has, whichever pass or row gives them.
Json titled_figures() {
  constexpr std::array units{"count", "ms", "mb", "per_second", "mj", "share", "score"};
  Json list = Json::array();
  for (const Figure* figure : columns()) {
    if (figure->shown != Shown::in_exports && !figure->name.empty())
      list.push_back({{"column", figure->column},
                      {"title", title_of(*figure)},
                      {"unit", units.at(static_cast<std::size_t>(figure->unit))}});
  }
  return list;
}

}  // namespace

Json page_data(const std::vector<Record>& records, const std::optional<AccuracyTable>& accuracy) {
  const Row models = model_labels(records);
  const std::vector<SettingColumn> settings = varying_settings(records);
  std::vector<Series> histories = series_of(records);
  std::erase_if(histories, [&](const Series& series) {
    return series.versions < 2 || !records[series.entries[0].record].model.path;
  });
  const std::set<std::size_t> older = older_commits(histories, records);
  const std::map<Row, Positions> groups = charted_groups(records, models, settings, older);
  const RankingFigure latency(records);
  Positions charted;
  for (const auto& [key, members] : groups)
    charted.insert(charted.end(), members.begin(), members.end());
  std::ranges::sort(charted);
  Values accuracies;
  for (const Record& record : records)
    accuracies.push_back(accuracy ? accuracy->of(record) : std::nullopt);

  Json data{
      {"shared", shared_settings(records)},
      {"charted", charted},
      {"figures", titled_figures()},
      {"correlations", correlations(records, latency, groups)},
      {"ranked_by", latency.column()},
      {"machines", machines_of(records)},
      {"histories",
       transformed(histories, [&](const Series& series) { return json_of(series, records); })},
      {"older_commits", older},
      {"settings", Json::array()},
      {"fronts", Json::array()},
      {"warnings", Json::array()}};
  data["table"] = table_of(records);
  data["table"]["model"] = models;
  data["table"]["accuracy"] = accuracies;
  const std::size_t without_layers = add_layers(data["table"]["layers"], records);
  data["without_layers"] = without_layers;
  for (const auto& [name, values] : settings)
    data["settings"].push_back({{"name", name}, {"values", values}});
  if (accuracy)
    data["fronts"].push_back(front_of({records, latency, charted, accuracies}, "accuracy",
                                      accuracy->title(), accuracy->lower_is_better() ? 1 : -1));
  add_measured_accuracy(data["fronts"], records, latency, charted);
  for (const Figure& figure : figures()) {
    if (figure.unit != Unit::mj) continue;
    const Scatter scatter(records, latency, charted, values_of(records, figure));
    if (!scatter.points.empty())
      data["fronts"].push_back(
          front_of(scatter, std::string(figure.column), title_of(figure) + " (mJ)", 1));
  }
  for (const auto& [code, warned] : records_by_warning(records)) {
    const auto example = std::ranges::find(records[warned[0]].warnings, code, &Warning::code);
    data["warnings"].push_back({{"code", code},
                                {"count", warned.size()},
                                {"example", warned[0]},
                                {"message", example->message}});
  }
  return data;
}

}  // namespace infermeter
