#include <algorithm>

#include "base/json.hpp"
#include "cli/output.hpp"
#include "report/choice.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {
namespace {

constexpr Duration usual_search = std::chrono::minutes(2);

Exit status_of(const Choice& choice) {
  const auto any_is = [&](const char* outcome) {
    return std::ranges::any_of(choice.records, [&](const Record& record) {
      return record.section<Standing>(standing_section).value().outcome == outcome;
    });
  };
  if (choice.chosen) return Exit::done;
  if (any_is("undecided") || choice.untried > 0) return Exit::gate_undecided;
  return any_is("unmet") ? Exit::gate_failed : Exit::failed;
}

void print_remarks(const Choice& choice, const Gates& requirements, Exit status) {
  const bool judges_quality = std::ranges::any_of(
      requirements.limits, [](const Gate& gate) { return gate.figure().unit == Unit::score; });
  std::fflush(stdout);
  if (choice.untried > 0)
    fmt::print(stderr, "note: the budget ended before {} more candidates were tried\n",
               choice.untried);
  if (choice.chosen) fmt::print(stderr, "{}", format_problems({choice.records[*choice.chosen]}));
  const Record& usual = choice.records.at(0);
  const Record& best = choice.records[choice.chosen.value_or(0)];
  if (best.requested.model != usual.requested.model && !judges_quality) {
    fmt::print(stderr,
               "note: {} was not held to the quality of {}; for that, --require a similarity or an "
               "accuracy\n",
               one_line(best.model.name), one_line(usual.model.name));
  }
  for (const Record& record : choice.records) {
    const Standing standing = record.section<Standing>(standing_section).value();
    if (!choice.chosen || standing.outcome != "undecided") continue;
    fmt::print(
        stderr,
        "note: a better candidate may meet the requirements too, but that could not be told\n");
    break;
  }
  if (status == Exit::gate_failed)
    fmt::print(stderr, "error: no candidate meets the requirements\n");
  if (status == Exit::gate_undecided)
    fmt::print(stderr, "error: it cannot be told whether any candidate meets the requirements\n");
  if (status == Exit::failed)
    fmt::print(
        stderr, "error: no candidate works; the default: {}\n",
        choice.records.at(0).section<Standing>(standing_section).value().reason.value_or(""));
}

}  // namespace

Exit choose_command(const Arguments& arguments) {
  CommandLine line(
      "choose",
      "Search runtimes, devices, precisions, threads, batch and options for the setting to ship.\n"
      "An axis that is given limits the search to its values.",
      R"(  infermeter choose model.onnx
  infermeter choose small.onnx large.onnx --data val.npz --labels val.npy --require 'accuracy>75%'
  infermeter choose model.onnx --goal throughput --require 'p99<20ms' --budget 5m
  infermeter choose model.tflite --goal energy --on ssh://pi@raspberrypi.local)");
  Request request{Sampling::searching};
  OutputOptions output;
  Goal goal("latency");
  line.option("--goal", "NAME", "latency, throughput, energy or memory (latency)",
              [&](const std::string& text) { goal = Goal(text); });
  line.option(
      "--require", "'p99<20ms'", "What must hold, of a figure of --fail-if or of similarity",
      [&](const std::string& text) { request.gates.limits.push_back(Gate::requiring(text)); });
  declare_measuring(line, request, output);
  if (!line.parse(arguments)) return Exit::done;
  output.validate();
  if (!goal.figure().pass.empty()) request.method.passes[std::string(goal.figure().pass)] = true;
  request.method.is_quick = !line.was_given("--tolerance");
  request.settle();

  Choice choice;
  ask_or_print_error(output.json, [&] {
    with_engine(request, [&](Engine& engine) {
      choice = engine.choose(goal, request.schedule.budget.value_or(usual_search));
    });
  });
  if (output.json) {
    const Json chosen = choice.chosen ? Json::parse(json_results({choice.records[*choice.chosen]},
                                                                 output.samples))["results"][0]
                                      : Json();
    print_json_results(choice.records, output,
                       {{"goal", goal.name()},
                        {"choice", chosen},
                        {"recipe", choice.chosen ? Json(choice.recipe) : Json()},
                        {"untried", choice.untried}});
  } else {
    fmt::print("{}", format_choice(choice, goal, output.markup()));
  }
  const Exit status = status_of(choice);
  print_remarks(choice, request.gates, status);
  return status;
}

}  // namespace infermeter::cli
