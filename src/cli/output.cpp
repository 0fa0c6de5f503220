#include "cli/output.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/progress_line.hpp"
#include "report/export/exports.hpp"
#include "report/terminal.hpp"

namespace infermeter::cli {

void print_json_results(const std::vector<Record>& records, const OutputOptions& output,
                        const Json& more) {
  write_json_results(records, output.samples, more,
                     [](std::string_view piece) { fmt::print("{}", piece); });
}

Exit conclude(const Results& results, const Gates& gates, const OutputOptions& output) {
  const auto& [records, stopped_by] = results;
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output: {}", system_error_text());
  std::string problems = format_problems(records);
  if (stopped_by) problems += fmt::format("error: {}\n", one_line(*stopped_by));
  std::string findings;
  const stats::GateResult worst = gates.judge(records, findings);
  fmt::print(stderr, "{}{}", problems, findings);
  const auto is_ok = [](const Record& record) { return record.status == Status::ok; };
  const bool is_whole = !stopped_by && std::ranges::all_of(records, is_ok);
  if (output.markdown && !gates.empty())
    fmt::print(
        "{}",
        format_verdict(is_whole ? worst : std::max(worst, stats::GateResult::undecided), findings));
  if (!is_whole) return Exit::failed;
  if (worst == stats::GateResult::failed) return Exit::gate_failed;
  if (worst == stats::GateResult::undecided) return Exit::gate_undecided;
  return std::ranges::any_of(records, has_error) ? Exit::failed : Exit::done;
}

Exit report(const Results& results, const Gates& gates, const OutputOptions& output,
            const Formatter& format) {
  if (output.json) {
    print_json_results(results.records, output);
  } else {
    fmt::print("{}", format(results.records, output.markup()));
  }
  const auto is_reused = [](const Record& record) { return record.reused == true; };
  const auto failed_before = [&](const Record& record) {
    return is_reused(record) && has_error(record);
  };
  if (const auto reused = std::ranges::count_if(results.records, is_reused); reused > 0) {
    std::fflush(stdout);
    fmt::print(stderr, "note: {} of {} points were in the store already{}\n", reused,
               results.records.size(),
               std::ranges::any_of(results.records, failed_before)
                   ? "; --retry-failed visits the failed ones again"
                   : "");
  }
  return conclude(results, gates, output);
}

void with_engine(Request& request, const std::function<void(Engine&)>& work) {
  const ProgressLine line;
  const auto on_note = [&](const std::string& note) {
    line.erase();
    fmt::print(stderr, "note: {}\n", one_line(note));
  };
  Resources resources;
  Engine engine(request, resources,
                {on_note, [&](double done, const std::string& text) { line.show(done, text); }});
  work(engine);
}

Results measure(Request& request, const OutputOptions& output) {
  output.validate();
  request.settle();
  Results results;
  with_engine(request, [&](Engine& engine) { results = engine.measure(); });
  return results;
}

void ask_or_print_error(bool json, const std::function<void()>& ask) try {
  ask();
} catch (const BadInput&) {
  throw;
} catch (const Failure& failure) {
  if (json)
    fmt::print("{}",
               json_document({{"results", Json::array()}, {"error", one_line(failure.what())}}));
  throw;
}

}  // namespace infermeter::cli
