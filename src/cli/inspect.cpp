#include <map>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "plan/grid.hpp"
#include "prepare/preparer.hpp"
#include "prepare/resolved_model.hpp"
#include "report/export/exports.hpp"
#include "report/table.hpp"

namespace infermeter::cli {
namespace {

// A size, else the dimension's name, else null.
Json shape_json(const Port& port) {
  if (!port.dimensions) return nullptr;
  Json shape = Json::array();
  for (const auto& [size, name] : *port.dimensions) {
    shape.push_back(size ? Json(*size) : name.empty() ? Json() : Json(name));
  }
  return shape;
}

Json ports_json(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    list.push_back({{"name", port.name},
                    {"dtype", port.dtype},
                    {"shape", shape_json(port)},
                    {"kind", port.kind},
                    {"quantisation", port.quantisation}});
  }
  return list;
}

std::string as_json(const ModelSource& source, const ResolvedModel& resolved) {
  const Graph& graph = resolved.graph;
  Json inputs = ports_json(resolved.inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i]["declared_shape"] = shape_json(resolved.declared[i]);
  }
  Json operators = Json::array();
  for (const Operator& node : graph.operators) {
    operators.push_back({{"name", node.name},
                         {"op", node.op},
                         {"inputs", node.inputs},
                         {"outputs", ports_json(node.outputs)},
                         {"parameters", node.parameters.value},
                         {"macs", resolved.per_sample(node.macs).value}});
  }
  Json missing = Json::object();
  if (!graph.parameters().value) missing["parameters"] = graph.parameters().why_unknown;
  if (!graph.macs().value) missing["macs"] = graph.macs().why_unknown;
  return json_document({{"name", source.identity.name},
                        {"architecture", source.identity.architecture},
                        {"format", source.identity.format},
                        {"signature", source.identity.signature},
                        {"signatures", source.signatures},
                        {"precision", graph.precision},
                        {"batch", resolved.batch},
                        {"parameters", graph.parameters().value},
                        {"macs", resolved.per_sample(graph.macs()).value},
                        {"subnormal_weights", source.subnormal_weights},
                        {"missing", missing},
                        {"inputs", inputs},
                        {"outputs", ports_json(graph.outputs)},
                        {"operators", operators}});
}

std::string brief(const Count& count) {
  if (!count.value) return "?";
  return count.value == 0 ? "-" : format_count(*count.value);
}

std::string in_full(const Count& count) {
  if (!count.value) return "unknown: " + count.why_unknown;
  return *count.value < 1000 ? std::to_string(*count.value)
                             : fmt::format("{} ({})", brief(count), *count.value);
}

std::string operators_by_type(const ResolvedModel& resolved) {
  std::map<std::string, Graph> by_type;
  for (const Operator& node : resolved.graph.operators) by_type[node.op].operators.push_back(node);
  std::multimap<std::int64_t, Row, std::greater<>> by_cost;
  for (const auto& [op, nodes] : by_type) {
    const Count macs = resolved.per_sample(nodes.macs());
    by_cost.emplace(macs.value.value_or(1), Row{op, std::to_string(nodes.operators.size()),
                                                brief(nodes.parameters()), brief(macs)});
  }
  std::vector<Row> rows{{"operator", "count", "parameters", "MACs"}};
  for (const auto& [cost, row] : by_cost) rows.push_back(row);
  return format_table(rows, "lrrr", "  ");
}

std::string as_text(const ModelSource& source, const ResolvedModel& resolved) {
  const Graph& graph = resolved.graph;
  std::vector<Row> rows{{"parameters", in_full(graph.parameters())},
                        {"MACs", in_full(resolved.per_sample(graph.macs()))},
                        {"precision", graph.precision}};
  if (const auto& cell = source.identity.architecture) rows.push_back({"cell", *cell});
  for (const std::string& name : source.signatures) {
    const bool needs_mark = name == source.identity.signature && source.signatures.size() > 1;
    rows.push_back({"signature", needs_mark ? name + " (shown here)" : name});
  }
  if (source.subnormal_weights > 0) {
    rows.push_back({"subnormal", fmt::format("{} weights", source.subnormal_weights)});
  }
  const auto describe = [](const Port& port) {
    const std::string_view dtype = port.kind == "tensor" ? dtype_name(port.dtype) : "a";
    const auto& grid = port.quantisation;
    return fmt::format(
        "{}: {} {}{}", port.name, dtype, port.describe_shape(),
        grid ? fmt::format(" (scale {:.4g}, zero point {})", grid->scale, grid->zero_point) : "");
  };
  for (std::size_t i = 0; i < resolved.inputs.size(); ++i) {
    const Port& declared = resolved.declared[i];
    const std::string taken = resolved.inputs[i].describe_shape();
    rows.push_back(
        {"input",
         describe(declared) + (taken == declared.describe_shape() ? "" : ", taken as " + taken)});
  }
  for (const Port& output : graph.outputs) rows.push_back({"output", describe(output)});
  return fmt::format("{}\n\n{}\n{}", one_line(source.identity.name), format_table(rows, "", "  "),
                     operators_by_type(resolved));
}

}  // namespace

Exit inspect_command(const Arguments& arguments) {
  CommandLine line("inspect",
                   "Show a model's inputs, outputs, operators, parameters and MACs for one sample.",
                   R"(  infermeter inspect model.onnx
  infermeter inspect bert.onnx --dim sequence=128 --json
  infermeter inspect nb201:123)");
  Arguments models;
  Request request;
  bool json = false;
  line.positionals("MODEL", models, "A model file, or a built-in network");
  declare_json(line, json);
  declare_some(line, request, flags_of_axes(Axis::Scope::model));
  if (!line.parse(arguments)) return Exit::done;

  models = expand_models(models);
  if (models.size() != 1) throw BadInput("inspect takes one MODEL, not {}", models.size());
  require_no_pipeline(models[0]);
  Preparer preparer;
  const std::vector<Point> points = expand_grid(models, request.axes, preparer).points;
  if (points.size() != 1) throw BadInput("inspect takes one value for each option, not a list");
  const ModelSource source = preparer.source(points[0]);
  const ResolvedModel resolved = resolve(*source.model, points[0], any_memory);
  fmt::print("{}", json ? as_json(source, resolved) : as_text(source, resolved));
  return Exit::done;
}

}  // namespace infermeter::cli
