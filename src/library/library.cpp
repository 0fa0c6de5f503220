#include <algorithm>

#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "engine/engine.hpp"
#include "engine/options.hpp"
#include "infermeter/infermeter.hpp"
#include "report/export/exports.hpp"
#include "sensors/clock_journal.hpp"

namespace infermeter::api {
namespace {

void set_options(infermeter::Request& request, const Request& given) {
  const std::vector<Option> options = options_of(request);
  Row names;
  for (const Option& option : options) names.push_back(option.flag.substr(2));
  for (const auto& [name, value] : given.options) {
    const auto option = std::ranges::find(options, "--" + name, &Option::flag);
    if (option == options.end())
      throw BadInput("the library has no option '{}'; it has {}", name, join(names));
    naming(name, [&option, &text = value] { option->set(text); });
  }
}

Point point_of(const Record& record, std::string label) {
  Point point{std::move(label)};
  if (has_error(record)) point.error = errors_of(record);
  for (const Figure* column : columns()) {
    if (const auto value = column->number(record))
      point.figures[std::string(column->column)] = *value;
  }
  if (record.versus_baseline) {
    point.ratio = record.versus_baseline->ratio;
    point.verdict = record.versus_baseline->verdict;
  }
  return point;
}

Results measure(const Request& given, Sampling sampling) try {
  infermeter::Request request{
      .sampling = sampling, .models = given.models, .most_points_with_samples = 0};
  set_options(request, given);
  request.settle();
  recover_clocks();
  Resources resources;
  const auto [records, stopped_by] = Engine(request, resources).measure();
  if (stopped_by) throw Failure("{}", *stopped_by);

  Results results{.json = json_results(records, false)};
  results.gate = static_cast<Gate>(request.gates.judge(records, results.findings));
  const VaryingSettings settings(records);
  for (std::size_t i = 0; i < records.size(); ++i) {
    results.points.push_back(point_of(records[i], settings.label(i)));
    // A gate cannot pass on a comparison or a grid that is not whole.
    if (records[i].error && !request.gates.empty())
      results.gate = std::max(results.gate, Gate::undecided);
  }
  return results;
} catch (const BadInput& error) {
  throw BadRequest(error.what());
}

}  // namespace

Results run(const Request& request) { return measure(request, Sampling::one_by_one); }
Results compare(const Request& request) { return measure(request, Sampling::interleaved); }
Results sweep(const Request& request) { return measure(request, Sampling::resumable); }

}  // namespace infermeter::api
