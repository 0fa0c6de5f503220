#include "cli/output.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* erase_line = "\r\x1b[K";
constexpr Duration first_log_line = 10s;
constexpr Duration between_log_lines = 1min;

// The lines of one command share this schedule, on which the pauses grow.
bool is_log_line_due() {
  static const Duration start = system_clock().now();
  static Duration due = first_log_line;
  const Duration elapsed = system_clock().now() - start;
  if (elapsed < due) return false;
  due = elapsed + std::min(elapsed, between_log_lines);
  return true;
}

// One line on standard error that is rewritten in place. Without a terminal, a long command prints
// a new line now and then instead.
class ProgressLine {
 public:
  ProgressLine() : visible_(isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb") {}

  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void show(double fraction_done, const std::string& text) const {
    if (!visible_) {
      if (is_log_line_due()) fmt::print(stderr, "progress: {}\n", one_line(text));
      return;
    }
    is_shown_ = true;
    constexpr int width = 20;
    const auto filled = static_cast<int>(std::min(fraction_done, 1.0) * width);
    // The line fits 80 columns, since a line that wraps cannot be erased.
    fmt::print(stderr, "{}[{:<{}}] {:.55}", erase_line, std::string(filled, '#'), width,
               one_line(text));
  }

  void erase() const {
    if (std::exchange(is_shown_, false)) std::fputs(erase_line, stderr);
  }

 private:
  bool visible_;
  mutable bool is_shown_ = false;
};

void note_reuse(const std::vector<Record>& records) {
  const auto is_reused = [](const Record& record) { return record.reused == true; };
  const auto failed_before = [&](const Record& record) {
    return is_reused(record) && has_error(record);
  };
  const auto reused = std::ranges::count_if(records, is_reused);
  if (reused == 0) return;
  std::fflush(stdout);
  fmt::print(stderr, "note: {} of {} points were in the store already{}\n", reused, records.size(),
             std::ranges::any_of(records, failed_before)
                 ? "; --retry-failed visits the failed ones again"
                 : "");
}

}  // namespace

void print_json_results(const std::vector<Record>& records, const OutputOptions& output,
                        const Json& more) {
  write_json_results(records, output.samples, more,
                     [](std::string_view piece) { fmt::print("{}", piece); });
}

Exit conclude(const Results& results, const Gates& gates, const OutputOptions& output,
              const std::function<void()>& print) {
  const auto& [records, stopped_by] = results;
  std::string problems = format_problems(records);
  if (stopped_by) problems += fmt::format("error: {}\n", one_line(*stopped_by));
  std::string findings;
  const stats::GateResult worst = gates.judge(records, findings);
  const auto is_ok = [](const Record& record) { return record.status == Status::ok; };
  const bool is_whole = !stopped_by && std::ranges::all_of(records, is_ok);
  if (output.markdown && !gates.empty())
    fmt::print("{}",
               format_verdict(is_whole ? worst : std::max(worst, stats::GateResult::undecided),
                              findings + (is_whole ? "" : problems)));
  print();
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output: {}", system_error_text());
  fmt::print(stderr, "{}{}", problems, findings);
  if (!is_whole) return Exit::failed;
  if (worst == stats::GateResult::failed) return Exit::gate_failed;
  if (worst == stats::GateResult::undecided) return Exit::gate_undecided;
  return std::ranges::any_of(records, has_error) ? Exit::failed : Exit::done;
}

Exit report(const Results& results, const Gates& gates, const OutputOptions& output,
            const Formatter& format) {
  return conclude(results, gates, output, [&] {
    if (output.json) {
      print_json_results(results.records, output);
    } else {
      fmt::print("{}", format(results.records, output.markup()));
    }
    note_reuse(results.records);
  });
}

void with_listener(const std::function<void(const EngineListener&)>& work) {
  const ProgressLine line;
  const auto on_note = [&](const std::string& note) {
    line.erase();
    fmt::print(stderr, "note: {}\n", one_line(note));
  };
  work({on_note, [&](double done, const std::string& text) { line.show(done, text); }});
}

void with_engine(Request& request, const std::function<void(Engine&)>& work) {
  with_listener([&](const EngineListener& listener) {
    Resources resources;
    Engine engine(request, resources, listener);
    work(engine);
  });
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
