#include "cli/output.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "report/export/json_report.hpp"
#include "report/problems.hpp"

namespace infermeter::cli {

void print_json_results(const std::vector<Record>& records, const RecordOptions& options) {
  print_json_results(records, options, {});
}

void print_json_results(const std::vector<Record>& records, const RecordOptions& options,
                        const Json& more) {
  write_json_results(records, options.samples, more,
                     [](std::string_view piece) { fmt::print("{}", piece); });
}

Exit conclude(const std::vector<Record>& records, const RecordOptions& options,
              const std::optional<std::string>& stopped_by) {
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output: {}", system_error_text());
  std::string complaints = format_problems(records);
  if (stopped_by) complaints += fmt::format("error: {}\n", one_line(*stopped_by));
  const stats::GateResult worst = options.gates.judge(records, complaints);
  fmt::print(stderr, "{}", complaints);
  const auto is_ok = [](const Record& record) { return record.status == Status::ok; };
  if (stopped_by || !std::ranges::all_of(records, is_ok)) return Exit::failed;
  if (worst == stats::GateResult::failed) return Exit::gate_failed;
  if (worst == stats::GateResult::undecided) return Exit::gate_undecided;
  return std::ranges::any_of(records, has_error) ? Exit::failed : Exit::done;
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
