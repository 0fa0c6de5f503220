#include "cli/predict.hpp"

#include "base/json.hpp"
#include "base/system/cores.hpp"
#include "base/system/output_file.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "networks/random/random_networks.hpp"
#include "predict/table_learning.hpp"
#include "record/layer_diff.hpp"
#include "report/export/exports.hpp"
#include "report/predictions.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::cli {
namespace {

constexpr Duration usual_learning = std::chrono::minutes(5);

const Row flags_of_sizes{"--shape", "--dim", "--input"};
const Row flags_of_a_device{"--runtime",
                            "--device",
                            "--precision",
                            "--threads",
                            "--sizes",
                            "--option",
                            "--on",
                            "--seed",
                            "--sysfs",
                            "--timeout",
                            "--compile-timeout",
                            "--pin-clocks",
                            "--affinity",
                            "--ssh-config",
                            "--cache-size",
                            "--allow-software-device"};

// The command's arguments, which ask for one of its three jobs.
struct PredictLine {
  CommandLine line{"predict",
                   "Learn a device in minutes, and then predict a model's latency on it without "
                   "running anything.",
                   R"(  infermeter predict --learn pi.predictor --on ssh://pi@raspberrypi.local
  infermeter predict model.onnx nb201:0-99 --with pi.predictor
  infermeter predict --learn phone.predictor --from measured.csv --column median_ms)"};
  Request request;
  OutputOptions output;
  std::optional<std::string> with;
  std::optional<std::string> learn;
  std::optional<std::string> from;
  std::optional<std::string> column;
  Duration budget = usual_learning;

  // Returns false if it printed the help instead. Throws BadInput.
  bool parse(const Arguments& arguments) {
    const auto into = [](std::optional<std::string>& value) {
      return [&value](const std::string& text) {
        if (text.empty() || value) throw BadInput("it takes one name");
        value = text;
      };
    };
    line.positionals("MODEL", request.models,
                     "A model file, git:REV:PATH, or a built-in network: resnet-18, nb201:all");
    declare_json(line, output.json);
    line.flag("--markdown", output.markdown, "Print tables in Markdown");
    line.option("--with", "FILE", "Predict the models with this predictor", into(with));
    line.option("--learn", "FILE", "Write a predictor to this file", into(learn));
    line.group("The models' sizes");
    declare_some(line, request, flags_of_sizes);
    declare_some(line, request, {"--batch"});
    line.group("Learning a search space");
    line.option("--from", "TABLE.csv", "Learn from these measured rows, and not from a device",
                into(from));
    line.option("--column", "NAME", "The table's column of latencies, in milliseconds",
                into(column));
    line.group("Learning a device, at one value of each axis");
    line.option("--budget", "TIME", "Wall time for the whole learning (5m)",
                [&](const std::string& text) { budget = parse_duration(text); });
    declare_some(line, request, flags_of_a_device);
    if (!line.parse(arguments)) return false;
    output.validate();
    validate();
    return true;
  }

 private:
  void refuse(const Row& flags, const char* reason) const {
    for (const std::string& flag : flags) {
      if (line.was_given(flag)) throw BadInput("{} {}", flag, reason);
    }
  }

  void validate() const {
    if (with.has_value() == learn.has_value())
      throw BadInput(
          "give --with FILE to predict models, or else --learn FILE to make a predictor");
    if (learn && !request.models.empty())
      throw BadInput("--learn takes no MODEL: predict those afterwards, with --with {}", *learn);
    if (with) refuse({"--from", "--column"}, "is for --learn");
    if (from.has_value() != column.has_value()) throw BadInput("--from and --column go together");
    if (!with && !from)
      return refuse(flags_of_sizes,
                    "is for the models to predict, and a device is learned from its own");
    const char* reason = "is for learning a device; a predictor or a table has its own settings";
    refuse(flags_of_a_device, reason);
    refuse({"--budget"}, reason);
  }
};

predict::Predictor learn_device(PredictLine& given) {
  Request& request = given.request;
  for (const std::string& runtime : request.axes.of("runtime")) {
    if (const std::string name = runtime.substr(0, runtime.find('='));
        !has(runtime_named(name).formats, "onnx"))
      throw BadInput(
          "a device is learned from ONNX networks, which {} does not read: measure some models, "
          "and learn --from their table",
          name);
  }
  if (has(request.axes.of("precision"), "int8"))
    throw BadInput(
        "a device cannot be learned at int8: measure some quantised models, and learn --from their "
        "table");
  request.models = {networks::random::Name{}.text()};
  request.method.passes[layers_field] = brief_profile;
  request.settle();
  predict::Predictor predictor;
  ask_or_print_error(given.output.json, [&] {
    with_engine(request, [&](Engine& engine) {
      predictor = engine.learn(given.learn.value(), given.budget);
    });
  });
  return predictor;
}

predict::Predictor learn_space(const PredictLine& given) {
  require_output(given.learn.value(), FileKind::predictor);
  predict::Predictor predictor =
      predict::learn_table(given.from.value(), given.column.value(), given.request.axes);
  predict::save_predictor(*given.learn, predictor);
  return predictor;
}

// A whole search space has millions of layers, so they are printed as they come, and not kept.
void print_predictions(const PredictLine& given) {
  if (given.request.models.empty())
    throw BadInput("no MODEL was given: name a file, or a network such as resnet-18");
  const predict::OpenPredictor open(given.with.value());
  const std::string frame =
      json_document({{"predictor", json_of(open.predictor())}, {"predictions", Json::array()}});
  const std::size_t inside = frame.rfind(']');
  std::vector<predict::Prediction> all;
  open.predict(
      given.request.models, given.request.axes, [&](std::vector<predict::Prediction> some) {
        const bool is_json = given.output.json;
        Row texts(some.size());
        for_each_index(some.size(), some.size() > 1, [&](std::size_t i) {
          if (is_json) texts[i] = json_text(json_of(some[i]));
          if (i > 0) some[i].layers = std::vector<predict::PredictedLayer>();
        });
        for (std::size_t i = 0; i < some.size(); ++i) {
          if (is_json)
            fmt::print("{}\n    {}", all.empty() ? frame.substr(0, inside) : ",", texts[i]);
          all.push_back(std::move(some[i]));
        }
      });
  fmt::print("{}", given.output.json
                       ? "\n  " + frame.substr(inside)
                       : format_predictions(all, open.predictor(), given.output.markup()));
  std::fflush(stdout);
  fmt::print(stderr, "{}{}", format_weakness(open.predictor()), format_unknowns(all));
}

}  // namespace

Exit predict_command(const Arguments& arguments) {
  PredictLine given;
  if (!given.parse(arguments)) return Exit::done;
  if (given.with) {
    print_predictions(given);
    return Exit::done;
  }
  const predict::Predictor predictor = given.from ? learn_space(given) : learn_device(given);
  fmt::print("{}", given.output.json ? json_document({{"predictor", json_of(predictor)}})
                                     : format_predictor(predictor, given.output.markup()));
  fmt::print(stderr, "{}", format_weakness(predictor));
  return Exit::done;
}

Json answer_prediction(const Arguments& arguments, std::optional<predict::OpenPredictor>& kept) {
  PredictLine given;
  given.parse(arguments);
  if (!given.with) throw BadInput("a session predicts --with a predictor, and learns none");
  if (!kept || !kept->still_is(*given.with))
    fmt::print(stderr, "{}", format_weakness(kept.emplace(*given.with).predictor()));
  Json predictions = Json::array();
  if (given.request.models.empty()) return {{"schema", 1}, {"predictions", predictions}};
  kept->predict(given.request.models, given.request.axes,
                [&](const std::vector<predict::Prediction>& some) {
                  for (const predict::Prediction& each : some) predictions.push_back(json_of(each));
                });
  return {{"schema", 1}, {"predictions", std::move(predictions)}};
}

}  // namespace infermeter::cli
