#include <fmt/format.h>

#include <iostream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/sweep_options.hpp"
#include "engine/sweep.hpp"
#include "report/export/json_report.hpp"

namespace infermeter::cli {
namespace {

constexpr std::size_t longest_request = 1'000'000;

struct SessionRequest {
  MeasureOptions measure;
  ScheduleRequest pace{.retry_failed = true, .one_by_one = true};

  explicit SessionRequest(const std::string& text) try {
    const Json request = parse_json(text);
    if (request.contains("folder"))
      std::filesystem::current_path(request["folder"].get<std::string>());
    const Arguments arguments = request.at("arguments");
    // It would print among the replies.
    if (has(arguments, "--help") || has(arguments, "-h")) throw BadInput("a request has no --help");
    CommandLine line("sweep", "", "");
    measure.declare(line);
    declare_visits(line, measure.method, pace);
    line.parse(arguments);
    measure.validate();
    settle_schedule(pace, measure);
    if (!measure.records.gates.empty())
      throw BadInput("--fail-if is for a command's exit status: test the record instead");
  } catch (const Json::exception& error) {
    throw BadInput(R"(a request is a line like {{"arguments": ["resnet-18"]}}: {})", error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    throw BadInput("cannot enter {}: {}", error.path1().string(), error.code().message());
  }

  // All that decides what is learnt of a target.
  Json way_to_targets() const {
    const Access& access = measure.access;
    const Method& method = measure.method;
    return {access.ssh_config,
            access.cache_bytes,
            access.timeout,
            measure.sysfs,
            method.affinity,
            method.pin_clocks,
            method.allow_software_device};
  }
};

Json refusal_of(const std::string& error) {
  return {{"schema", 1}, {"error", one_line(error)}, {"is_bad_usage", true}};
}

// Each request is a sweep of one point.
class SessionServer {
 public:
  Json answer(const std::string& text) try {
    const SessionRequest request(text);
    const auto path = std::filesystem::absolute(request.measure.records.store_path());
    if (!store_ || store_->path() != path || !exists(path))
      store_.emplace(Store::open_for_writing(path));
    if (const Json way = request.way_to_targets(); way != std::exchange(way_to_targets_, way))
      contacts_ = {};
    return measure_one(request);
  } catch (const BadInput& error) {
    return refusal_of(error.what());
  }

 private:
  Json measure_one(const SessionRequest& request) try {
    const MeasureOptions& options = request.measure;
    // A new one, since a search may write each candidate to the same file.
    Preparer preparer({options.method.compile_timeout});
    std::vector<Point> points = grid_of(options, preparer).points;
    if (points.size() != 1) {
      return refusal_of(fmt::format(
          "a session measures one point at a time, and these are {}: use sweep", points.size()));
    }
    PlannedSweep planned_sweep = plan_sweep(std::move(points), {}, options.method, options.sysfs,
                                            preparer, options.access, &contacts_);
    planned_sweep.find_in(&store_.value(), options.tags);
    // The user may yet install a runtime that is missing.
    std::erase_if(contacts_.installations, [](const auto& each) { return !each.second.runtime; });
    const Schedule pace(request.pace, 1);
    Sweep sweep(planned_sweep, pace, {options.method, options.sysfs, options.tags, 0, true},
                preparer, *store_);
    sweep.run([](const SweepProgress& /*unheard*/) {});
    const bool with_samples = options.records.samples;
    return Json::parse(
        json_results(sweep.records(with_samples ? Store::Samples::include : Store::Samples::omit),
                     with_samples));
  } catch (const std::exception& error) {
    return {{"schema", 1}, {"error", one_line(error.what())}};
  }

  std::optional<Store> store_;
  Json way_to_targets_;
  Contacts contacts_;
};

}  // namespace

Exit session_command(const Arguments& arguments) {
  CommandLine line(
      "session",
      "Measure one point for each line of the input, and keep the workers and connections in\n"
      "between. A line has the arguments of a sweep, as JSON, and its answer is a line of JSON.",
      R"(  echo '{"arguments": ["nb201:1", "--threads", "2"]}' | infermeter session)");
  if (!line.parse(arguments)) return Exit::done;
  SessionServer server;
  std::string buffer(longest_request + 1, '\0');
  while (std::cin.getline(buffer.data(), std::ssize(buffer)) || std::cin.gcount() > 0) {
    if (std::cin.fail()) throw BadInput("a request is above the limit of 1 MB");
    const std::string request = trimmed(buffer.data());
    if (request.empty()) continue;
    fmt::print("{}\n", json_text(server.answer(request)));
    if (std::fflush(stdout) != 0) return Exit::failed;
  }
  return Exit::done;
}

}  // namespace infermeter::cli
