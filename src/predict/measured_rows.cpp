#include "predict/measured_rows.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/model_table.hpp"
#include "base/error.hpp"
#include "networks/networks.hpp"
#include "plan/grid.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::predict {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t fewest_rows = 20;
constexpr std::size_t most_rows = 50'000;
// Tools count MACs a little differently.
constexpr double leeway_of_macs = 0.25;

// One predictor is for one setting, so the rows must agree in all of these. It keeps the first
// ones.
const Row titles_of_settings{"runtime", "runtime_version", "device", "precision",
                             "batch",   "threads",         "cpu",    "options"};
const Row titles_of_circumstances{"batch_size", "target", "host",      "power_mode", "clocks",
                                  "affinity",   "sizing", "variables", "limits"};

struct TimeUnit {
  const char* name;
  double ms;
  Row spellings;
};

const std::vector<TimeUnit> time_units{
    {"ms", 1, {"ms", "msec", "millis", "milliseconds"}},
    {"µs", 1e-3, {"us", "µs", "μs", "usec", "micros", "microseconds"}},
    {"ns", 1e-6, {"ns", "nsec", "nanos", "nanoseconds"}},
    {"s", 1e3, {"s", "sec", "secs", "seconds"}}};
const Row words_of_other_figures{
    "fps",   "qps",    "hz", "throughput", "samples", "launches", energy_section, "mj",
    "watts", "memory", "mb", "macs",       "flops",   "params",   "parameters",   "accuracy"};

TimeUnit unit_in(std::string title) {
  const std::string given = title;
  std::ranges::replace_if(
      title,
      [](char c) {
        return contains("()[]/,.", {&c, 1});
      },
      ' ');
  const Row words = words_of_title(title);
  const auto is_named = [&](const std::string& word) { return has(words, word); };
  const bool is_rate = contains(join(words, " ") + " ", "per s ");
  if (is_rate || std::ranges::any_of(words_of_other_figures, is_named))
    throw BadInput("the column '{}' is not a latency", given);
  const auto unit = std::ranges::find_if(time_units, [&](const TimeUnit& each) {
    return std::ranges::any_of(each.spellings, is_named);
  });
  return unit == time_units.end() ? time_units.front() : *unit;
}

std::string prefix_for(const std::string& data_set) {
  if (contains(lower_case(data_set), "imagenet")) return "nb201-imagenet16:";
  return contains(data_set, "100") ? "nb201-cifar100:" : "nb201:";
}

// A bare index or architecture is of NAS-Bench-201, and a file lies where its row says.
std::string model_of_row(const ModelTable::Entry& entry, const fs::path& folder) {
  std::string model = entry.model;
  // A data frame writes whole numbers so once any is missing.
  if (model.ends_with(".0") && parse_number(model)) model.resize(model.size() - 2);
  if (parse_integer(model) || model.starts_with('|'))
    model = prefix_for(entry.field("dataset") + entry.field("data set")) + model;
  Row names = networks::expand_name(model);
  const std::string path = entry.field("path");
  if (names.empty()) names = expand_models({fs::exists(path) ? path : (folder / model).string()});
  if (names.size() != 1) throw BadInput("'{}' is not one model", entry.model);
  return names[0];
}

Member member_named(const std::string& model, const Axes& axes) {
  if (const std::optional<Member> cell = cell_member(model)) {
    if (!axes.values.empty() || !axes.inputs.empty())
      throw BadInput("a network of NAS-Bench-201 is learned at its row's size, so give it none");
    return *cell;
  }
  Preparer preparer;
  const std::vector<Point> points = expand_grid({model}, axes, preparer).points;
  if (points.size() != 1) throw BadInput("--from takes one value for each size, not a list");
  return member_of(network_of(preparer.source(points[0]), points[0], false));
}

void require_same_size(const Measured& model, const ModelTable::Entry& entry) {
  if (entry.field("inputs") != model.inputs)
    throw BadInput("{} has other inputs than above: keep the rows of one size", entry.model);
  const Member& member = model.member;
  if (!member.space.empty()) return;
  const auto batch = static_cast<double>(member.batch);
  const double macs = parse_number(entry.field("macs")).value_or(member.macs / batch) *
                      parse_number(entry.field("batch")).value_or(batch);
  if (std::fabs(macs - member.macs) <= leeway_of_macs * member.macs) return;
  throw BadInput(
      "{} was measured with {:.0f} MACs, and has {:.0f} here: give its sizes with --shape, --dim "
      "or --batch",
      entry.model, macs, member.macs);
}

// A row's sizing may be empty, since only a file with open sizes has one. A fleet's rows may differ
// in their host, since its devices are alike.
void require_one_setting(Settings& seen, const Row& titles, const ModelTable::Entry& entry) {
  for (const std::string& title : titles) {
    const std::string value = entry.field(title);
    if ((title == "sizing" && value.empty()) ||
        (title == "host" && entry.field("target").starts_with("fleet")))
      continue;
    if (const std::string& first = seen.try_emplace(title, value).first->second; first != value)
      throw BadInput(
          "its {} is '{}', and '{}' above: a predictor is for one setting, so keep the rows of one",
          title, value, first);
  }
}

}  // namespace

double Measured::usual_ms() const { return stats::median(ms); }

MeasuredRows read_measured_rows(const fs::path& file, const std::string& column, const Axes& axes) {
  const ModelTable table(file, "latencies");
  const std::size_t at = naming(table.place_of_heading(), [&] { return table.column(column); });
  const TimeUnit unit = unit_in(table.heading()[at]);
  if (table.may_have_thousands(at)) {
    throw BadInput(
        "{}: the commas in '{}' may part thousands or decimals: write the numbers with points, and "
        "without grouping",
        file.string(), column);
  }
  // A device's column may well be called "cpu".
  Row titles = titles_of_settings;
  std::erase(titles, lower_case(table.heading()[at]));

  MeasuredRows rows;
  std::vector<Measured>& models = rows.models;
  std::map<std::string, std::size_t> positions;
  Settings circumstances;
  table.for_each_value(at, [&](const ModelTable::Entry& entry) {
    if (has({"failed", "invalid"}, lower_case(entry.field("status")))) return;
    if (entry.value <= 0 || entry.value > 1e12) throw BadInput("{} is not a latency", entry.value);
    require_one_setting(rows.settings, titles, entry);
    require_one_setting(circumstances, titles_of_circumstances, entry);
    const std::string name = model_of_row(entry, file.parent_path());
    if (positions.try_emplace(name, models.size()).second)
      models.push_back({member_named(name, axes), {}, entry.field("inputs")});
    if (models.size() > most_rows) throw BadInput("it is above the limit of {} models", most_rows);
    Measured& model = models[positions[name]];
    if (model.member.space != models[0].member.space)
      throw BadInput("{} is of another search space than the rows above", entry.model);
    require_same_size(model, entry);
    model.ms.push_back(entry.value * unit.ms);
  });
  if (models.size() < fewest_rows) {
    throw BadInput("{} has latencies of {} models in '{}', and learning needs {}, or better 200",
                   file.string(), models.size(), column, fewest_rows);
  }
  std::erase_if(rows.settings, [](const auto& setting) { return setting.second.empty(); });
  rows.settings.insert(
      {{"table", file.filename()}, {"column", table.heading()[at]}, {"unit", unit.name}});
  return rows;
}

}  // namespace infermeter::predict
