#include <fmt/format.h>

#include <iostream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/predict.hpp"
#include "engine/engine.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {
namespace {

constexpr std::size_t longest_request = 1'000'000;

struct Message {
  std::string command;
  Arguments arguments;
};

// Enters the message's folder. Throws BadInput.
Message read_message(const std::string& text) try {
  const Json json = parse_json(text);
  if (json.contains("folder")) std::filesystem::current_path(json["folder"].get<std::string>());
  Message message{json.value("command", "sweep"), json.at("arguments")};
  if (!has({"sweep", "predict"}, message.command))
    throw BadInput("a request's command is sweep or predict, not '{}'", message.command);
  // The help would print among the replies.
  if (has(message.arguments, "--help") || has(message.arguments, "-h"))
    throw BadInput("a request has no --help");
  return message;
} catch (const Json::exception& error) {
  throw BadInput(R"(a request is a line like {{"arguments": ["resnet-18"]}}: {})", error.what());
} catch (const std::filesystem::filesystem_error& error) {
  throw BadInput("cannot enter {}: {}", error.path1().string(), error.code().message());
}

// The arguments are those of a sweep of one point. Throws BadInput.
void read_request(const Arguments& arguments, Request& request, OutputOptions& output) {
  CommandLine line("sweep", "", "");
  declare_measuring(line, request, output);
  line.parse(arguments);
  output.validate();
  for (const char* flag : {"--exclude", "--retry-failed", "--order-seed"}) {
    if (line.was_given(flag)) throw BadInput("{} is for a sweep of several points", flag);
  }
  request.settle();
  request.db = absolute(request.store_path());
  if (!output.samples) request.most_points_with_samples = 0;
  if (!request.gates.empty())
    throw BadInput("--fail-if is for a command's exit status: test the record instead");
}

Json refusal_of(const std::string& error) {
  return {{"schema", 1}, {"error", one_line(error)}, {"is_bad_usage", true}};
}

Json measure_one(Request& request, const OutputOptions& output, Resources& resources) try {
  // The engine is new, since a search may write each candidate to the same file.
  Engine engine(request, resources);
  if (engine.points().size() != 1) {
    return refusal_of(
        fmt::format("a session measures one point at a time, and these are {}: use sweep",
                    engine.points().size()));
  }
  const Results results = engine.measure();
  if (results.stopped_by) throw Failure("{}", *results.stopped_by);
  return Json::parse(json_results(results.records, output.samples));
} catch (const std::exception& error) {
  return {{"schema", 1}, {"error", one_line(error.what())}};
}

Json answer(const std::string& text, Resources& resources,
            std::optional<predict::OpenPredictor>& predictor) try {
  const auto [command, arguments] = read_message(text);
  if (command == "predict") return answer_prediction(arguments, predictor);
  Request request{.sampling = Sampling::resumable,
                  .schedule = {.retry_failed = true, .one_by_one = true}};
  OutputOptions output;
  read_request(arguments, request, output);
  resources.store_at(request.store_path());
  return measure_one(request, output, resources);
} catch (const BadInput& error) {
  return refusal_of(error.what());
}

}  // namespace

Exit session_command(const Arguments& arguments) {
  CommandLine line(
      "session",
      "Measure one point for each line of the input, and keep the workers and connections in\n"
      "between. A line has the arguments of a sweep, as JSON, and its answer is a line of JSON.\n"
      "With \"command\": \"predict\", it has those of predict --with.",
      R"(  echo '{"arguments": ["nb201:1", "--threads", "2"]}' | infermeter session)");
  if (!line.parse(arguments)) return Exit::done;
  Resources resources;
  std::optional<predict::OpenPredictor> predictor;
  std::string buffer(longest_request + 1, '\0');
  while (std::cin.getline(buffer.data(), std::ssize(buffer)) || std::cin.gcount() > 0) {
    if (std::cin.fail()) throw BadInput("a request is above the limit of 1 MB");
    const std::string request = trimmed(buffer.data());
    if (request.empty()) continue;
    fmt::print("{}\n", json_text(answer(request, resources, predictor)));
    if (std::fflush(stdout) != 0) return Exit::failed;
  }
  return Exit::done;
}

}  // namespace infermeter::cli
