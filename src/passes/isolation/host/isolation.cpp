#include "passes/isolation/host/isolation.hpp"

#include <algorithm>

#include "base/system/output_file.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/loading.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/worker_client.hpp"
#include "model/onnx/unsigned_edges.hpp"
#include "passes/latency/diagnosis.hpp"
#include "prepare/edge_tpu.hpp"
#include "prepare/layer_description.hpp"
#include "prepare/part.hpp"

namespace infermeter {
namespace {

using TensorsByName = std::map<std::string, Tensor>;

// They are in the runtime, in its reply, and here, all at once.
void require_room(const Flow& flow, const Platform& target) {
  constexpr std::int64_t copies = 6;
  std::int64_t bytes = 0;
  for (const Operator& node : flow.graph().operators) {
    for (const Port& output : node.outputs)
      bytes = saturating_sum(bytes, output.extent().value_or(Extent{}).bytes);
  }
  if (bytes > memory_to_fit(target) / copies) {
    throw Failure(
        "its activations have {}, and --isolated needs {} times that in memory: lower the batch or "
        "the sizes",
        format_bytes(static_cast<double>(bytes)), copies);
  }
}

TensorsByName run_tapped(const Subject& whole, const Method& method, const Slicer& slicer,
                         const std::vector<std::string>& tensors) {
  Subject tap = whole;
  if (!tap.reference) tap.reference = {.runtime = whole.point.runtime, .loadable = whole.loadable};
  // A board's install of the runtime is not on this machine.
  tap.reference->is_own = !whole.board && tap.reference->runtime == whole.point.runtime;
  tap.reference->loadable.file = Artefact::of(slicer.tapped(tensors));
  tap.outputs.clear();
  for (const std::string& name : tensors) tap.outputs.push_back({name});
  TensorsByName values;
  try {
    run_on_reference(tap, [&](const Subject& plain) {
      const Loading loading(plain, method, 1);
      const auto worker = open_worker(launch_worker_process, plain.point, method).process;
      loading.load(*worker);
      loading.run_first(*worker);
      for (Tensor& output : worker->outputs()) values[output.spec.name] = std::move(output);
    });
  } catch (const Failure& failure) {
    throw Failure("--isolated takes each layer's inputs from the whole model on {}'s CPU: {}",
                  tap.reference->runtime, failure.what());
  }
  return values;
}

// Such a runtime turns a quantised tensor into uint8 only if one operator reads it, through one
// DequantizeLinear. Around any other, as where a residual branches off, it stays in floating point.
std::set<std::string> made_unsigned_in(const Flow& flow) {
  std::set<std::string> tensors;
  for (std::size_t node = 0; node < flow.size(); ++node) {
    const std::optional<std::size_t> next = flow.sole_consumer(node);
    if (flow[node].op != "QuantizeLinear" || !next || flow[*next].op != "DequantizeLinear")
      continue;
    if (flow.consumers(*next).size() + (flow.feeds_output(*next) ? 1 : 0) == 1)
      tensors.insert(flow[node].outputs.at(0).name);
  }
  return tensors;
}

void mark_best(std::vector<Record>& records, const std::vector<std::string>& labels,
               std::size_t row) {
  std::vector<std::pair<const Layer*, std::size_t>> timed;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].layers && records[i].layers->at(row).ms)
      timed.emplace_back(&records[i].layers->at(row), i);
  }
  if (records.size() < 2 || timed.empty()) return;
  std::ranges::stable_sort(timed, {}, [](const auto& each) { return each.first->ms; });
  const bool is_clear = std::all_of(timed.begin() + 1, timed.end(), [&](const auto& other) {
    return other.first->ci_low > timed[0].first->ci_high;
  });
  for (Record& record : records) {
    if (!record.layers) continue;
    record.layers->at(row).best = labels[timed[0].second];
    record.layers->at(row).best_is_clear = is_clear;
  }
}

}  // namespace

Isolation::Isolation(const Subject& first, const Method& method, Preparer& preparer,
                     const Platform& target)
    : Isolation(first, method, preparer.outline(first.point, target), target) {}

Isolation::Isolation(const Subject& first, const Method& method, const ResolvedModel& resolved,
                     const Platform& target)
    : flow_(resolved.graph, resolved.inputs),
      format_(first.model.format),
      architecture_(target.architecture) {
  if (std::ranges::count(resolved.graph.operators, edge_tpu_operator, &Operator::op) > 0)
    throw Failure(
        "a model that is compiled for the Edge TPU cannot be cut: give the file that it was "
        "compiled from");
  require_room(flow_, target);
  const Loadable& given = first.reference ? first.reference->loadable : first.loadable;
  const std::unique_ptr<Slicer> slicer =
      open_slicer(given.file.path, format_, first.model.signature);
  std::vector<std::string> tensors;
  for (Piece& piece : plan_pieces(flow_)) {
    tensors.insert(tensors.end(), piece.outputs.begin(), piece.outputs.end());
    cuts_.push_back({std::move(piece)});
  }
  if (cuts_.empty()) throw Failure("it has no operator to time");
  const TensorsByName computed = run_tapped(first, method, *slicer, tensors);
  TensorsByName fed;
  for (const InputPlan& input : first.inputs) fed[input.tensor.spec.name] = make_input(input);
  for (Cut& cut : cuts_) {
    for (const Flow::Source& source : cut.piece.inputs)
      cut.inputs.push_back((source.producer ? computed : fed).at(source.tensor));
    for (const std::string& name : cut.piece.outputs) cut.outputs.push_back(computed.at(name));
    cut.file = Artefact::of(slicer->cut(cut.piece, specs_of(cut.inputs), specs_of(cut.outputs)));
  }
}

void Isolation::save(const std::filesystem::path& folder) {
  const std::size_t digits = std::max<std::size_t>(std::to_string(cuts_.size() - 1).size(), 3);
  for (std::size_t i = 0; i < cuts_.size(); ++i) {
    std::string op = flow_[principal_of(flow_, cuts_[i].piece.nodes)].op.substr(0, 60);
    std::ranges::replace_if(
        op, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    const std::filesystem::path file = folder / fmt::format("{:0{}}_{}.{}", i, digits, op, format_);
    write_output(file, format_ == "onnx" ? FileKind::onnx : FileKind::tflite,
                 MappedFile(cuts_[i].file.path).bytes());
    cuts_[i].saved_as = file;
  }
}

// A piece must get the types that it has in the whole model, or it would run on other kernels.
void Isolation::make_edges_unsigned(Cut& cut, const std::set<std::string>& tensors) {
  const auto is_int8 = [](const Tensor& tensor) { return tensor.spec.dtype == DType::int8; };
  if (std::ranges::none_of(cut.inputs, is_int8)) return;
  auto changed = onnx_format::with_unsigned_edges(cut.file.path, tensors);
  if (!changed) return;
  cut.file = Artefact::of(std::move(changed->model));
  for (auto* edges : {&cut.inputs, &cut.outputs}) {
    for (Tensor& tensor : *edges) {
      if (changed->names.contains(tensor.spec.name)) tensor = as_unsigned(tensor);
    }
  }
}

void Isolation::add_pieces(Subject& subject, const CompileSettings& settings) const {
  const bool prefers_unsigned =
      format_ == "onnx" && subject.point.device == "cpu" &&
      has(runtime_named(subject.point.runtime).unsigned_activations_on, architecture_);
  const std::set<std::string> unsigned_tensors = made_unsigned_in(flow_);
  for (Cut cut : cuts_) {
    if (prefers_unsigned) make_edges_unsigned(cut, unsigned_tensors);
    std::vector<InputPlan> inputs;
    inputs.reserve(cut.inputs.size());
    for (const Tensor& input : cut.inputs) inputs.push_back({input});
    Subject& piece = subject.pieces.emplace_back();
    try {
      piece = part_of(subject, flow_.graph().precision, read_model(cut.file.path), cut.file,
                      std::move(inputs), settings);
    } catch (const Failure& failure) {
      piece.error = one_line(failure.what());
    }
    if (!flow_.graph().random_operator) piece.expected = cut.outputs;
  }
}

void Isolation::finish(std::vector<Record>& records, const std::vector<std::string>& labels) const {
  for (Record& record : records) {
    if (!record.layers) {
      record.missing["layers"] = "the point failed";
      continue;
    }
    std::set<std::string> listed;
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      Layer& layer = record.layers->at(i);
      const std::vector<std::size_t>& nodes = cuts_[i].piece.nodes;
      describe_nodes(layer, flow_, nodes, principal_of(flow_, nodes), record.batch);
      // What several pieces share is listed with the first.
      std::erase_if(layer.nodes, [&](const std::string& node) {
        return !listed.insert(node).second && node != layer.name;
      });
      layer.file = cuts_[i].saved_as;
    }
    reconcile(record);
    if (record.missing.contains("layers.usb"))
      warn(record, "no_usb_split", "Some layers' USB traffic has no figures: {}. Check --usbmon.",
           record.missing["layers.usb"]);
  }
  for (std::size_t row = 0; row < cuts_.size(); ++row) mark_best(records, labels, row);
}

}  // namespace infermeter
