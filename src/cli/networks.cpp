#include "networks/networks.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "base/system/files.hpp"
#include "base/system/output_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "networks/nb201_network.hpp"
#include "networks/to_onnx.hpp"
#include "prepare/model_source.hpp"
#include "report/export/exports.hpp"
#include "report/table.hpp"

namespace infermeter::cli {
namespace {

std::vector<std::string> expand_names(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& argument : arguments) {
    const std::vector<std::string> expanded = networks::expand_name(argument);
    if (expanded.empty()) {
      throw BadInput("there is no built-in network '{}'{}; `infermeter networks` lists them",
                     argument, suggestion(argument, networks::named_networks()));
    }
    names.insert(names.end(), expanded.begin(), expanded.end());
  }
  return names;
}

struct Summary {
  ModelIdentity model;
  Shape input;
};

Summary summarise(const std::string& name) {
  const ModelSource source = open_model(name);
  Port input = source.model->inputs().at(0);
  input.dimensions.value().at(0).size = 1;
  const Graph graph = source.model->analyse({input}, {});
  Summary summary{source.identity, input.shape().value()};
  summary.model.parameters = graph.parameters().value;
  summary.model.macs = graph.macs().value;
  return summary;
}

std::vector<Summary> summarise_all(const std::vector<std::string>& names) {
  std::vector<Summary> all(names.size());
  for_each_index(names.size(), true, [&](std::size_t i) { all[i] = summarise(names[i]); });
  return all;
}

std::string as_json(const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const auto& [model, input] : summarise_all(names)) {
    list.push_back({{"name", model.name},
                    {"architecture", model.architecture},
                    {"input", input},
                    {"parameters", model.parameters},
                    {"macs", model.macs}});
  }
  Json spaces = Json::array();
  for (const auto& data_set : networks::nb201::data_sets) {
    spaces.push_back({{"prefix", data_set.prefix},
                      {"data_set", data_set.title},
                      {"size", networks::nb201::architectures}});
  }
  return json_document({{"networks", list}, {"search_spaces", spaces}});
}

std::string as_text(const std::vector<std::string>& names) {
  std::vector<Row> rows{{"network", "input", "parameters", "MACs"}};
  for (const auto& [model, input] : summarise_all(names)) {
    rows.push_back({model.name, format_shape(input), format_count(model.parameters.value()),
                    format_count(model.macs.value()), model.architecture.value_or("")});
  }
  return format_table(rows, "llrr");
}

std::string architectures_of(const std::vector<std::string>& names, bool as_json) {
  Json list = Json::array();
  std::vector<Row> rows;
  for (const std::string& name : names) {
    const std::optional<std::string> architecture = networks::architecture_of(name);
    list.push_back({{"name", name}, {"architecture", architecture}});
    rows.push_back({name, architecture.value_or("")});
  }
  return as_json ? json_document({{"networks", list}}) : format_table(rows, "");
}

std::string describe_search_spaces() {
  const auto rows = transformed(networks::nb201::data_sets, [](const auto& data_set) {
    return Row{fmt::format("{}:N", data_set.prefix), std::string(data_set.title)};
  });
  return fmt::format(
      "\nNAS-Bench-201, where N is 0 to {}, a range like 0-299, all, or an architecture:\n{}",
      networks::nb201::architectures - 1, format_table(rows, "", "  "));
}

}  // namespace

Exit networks_command(const Arguments& arguments) {
  CommandLine line("networks",
                   "List the built-in networks, or save one as ONNX with an open batch dimension.",
                   R"(  infermeter networks
  infermeter networks nb201:0-9
  infermeter networks resnet-18 --save resnet-18.onnx)");
  Arguments given;
  bool json = false;
  bool no_costs = false;
  Request request;
  std::optional<std::string> file;
  line.positionals("NAME", given, "The networks to list, or the one to save");
  declare_json(line, json);
  declare_some(line, request, {"--seed"});
  line.flag("--no-costs", no_costs, "Only the names and architectures, which is quick");
  line.option("--save", "FILE", "Write the network to this file",
              [&](const std::string& text) { file = text; });
  if (!line.parse(arguments)) return Exit::done;

  const bool overview = given.empty();
  const std::vector<std::string> names =
      overview ? networks::named_networks() : expand_names(given);
  if (file) {
    if (names.size() != 1) throw BadInput("--save takes the NAME of one network");
    const MemoryFile model =
        networks::serialise(networks::blueprint_of(names[0]), request.axes.seed);
    write_output(*file, FileKind::onnx, MappedFile(model.path()).bytes());
  }
  if (no_costs) {
    fmt::print("{}", architectures_of(names, json));
    return Exit::done;
  }
  fmt::print("{}",
             json ? as_json(names) : as_text(names) + (overview ? describe_search_spaces() : ""));
  return Exit::done;
}

}  // namespace infermeter::cli
