#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include <sys/resource.h>
#include <unistd.h>

#include "base/lists.hpp"
#include "base/system/output_file.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/outputs/reference.hpp"
#include "model/formats.hpp"
#include "model/onnx/rewriting/whole_model.hpp"
#include "model/pieces.hpp"
#include "passes/host_step.hpp"
#include "passes/isolation/isolation.hpp"
#include "passes/summary.hpp"
#include "prepare/edge_tpu.hpp"
#include "prepare/layer_description.hpp"
#include "prepare/steps.hpp"

namespace infermeter::isolation_pass {
namespace {

using TensorsByName = std::map<std::string, Tensor>;

// The activations are in the runtime, in its reply, and here, all at once.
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
        format_bytes(bytes), copies);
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
  tap.data.reset();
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

std::string as_file_name(const std::string& text) {
  std::string plain = text.substr(0, 60);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return plain;
}

// Cuts one model into pieces.
class Isolation {
 public:
  // Runs the whole model here, on its reference runtime, for the values that pass between the
  // pieces. Throws Failure.
  Isolation(const Subject& first, const Method& method, const ResolvedModel& resolved,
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
        slicer_for(format_)(given.file.path, first.model.signature);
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

  // Saves the pieces as 000_Conv.onnx and so on. They pass their tensors on by name.
  void save(const std::filesystem::path& folder, const std::string& prefix) {
    const std::size_t digits = std::max<std::size_t>(std::to_string(cuts_.size() - 1).size(), 3);
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      const std::string op = as_file_name(flow_[principal_of(flow_, cuts_[i].piece.nodes)].op);
      const std::filesystem::path file =
          folder / fmt::format("{}{:0{}}_{}.{}", prefix, i, digits, op, format_);
      write_output(file, format_ == "onnx" ? FileKind::onnx : FileKind::tflite,
                   MappedFile(cuts_[i].file.path).bytes());
      cuts_[i].saved_as = file;
    }
  }

  void add_pieces(Subject& subject, const CompileSettings& settings) const {
    const bool prefers_unsigned =
        format_ == "onnx" && subject.point.device == "cpu" &&
        has(runtime_named(subject.point.runtime).unsigned_activations_on, architecture_);
    const std::set<std::string> unsigned_tensors = made_unsigned_in(flow_);
    for (Cut cut : cuts_) {
      if (prefers_unsigned) make_edges_unsigned(cut, unsigned_tensors);
      auto inputs = transformed(cut.inputs, [](const Tensor& input) { return InputPlan{input}; });
      Subject& piece = subject.parts.emplace_back();
      try {
        piece = part_of(subject, flow_.graph().precision, read_model(cut.file.path), cut.file,
                        std::move(inputs), settings);
      } catch (const Failure& failure) {
        piece.error = one_line(failure.what());
      }
      if (!flow_.graph().random_operator) piece.expected = cut.outputs;
    }
  }

  std::size_t pieces() const { return cuts_.size(); }

  // Adds what follows from the model to the timed layers.
  void describe(std::span<Layer> layers, std::int64_t batch) const {
    std::set<std::string> listed;
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      Layer& layer = layers[i];
      const std::vector<std::size_t>& nodes = cuts_[i].piece.nodes;
      describe_nodes(layer, flow_, nodes, principal_of(flow_, nodes), batch);
      // What several pieces share is listed with the first.
      std::erase_if(layer.nodes, [&](const std::string& node) {
        return !listed.insert(node).second && node != layer.name;
      });
      layer.file = cuts_[i].saved_as;
    }
  }

 private:
  struct Cut {
    Piece piece;
    Artefact file;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::optional<std::string> saved_as;
  };

  // A piece must get the types that it has in the whole model, or it would run on other kernels.
  static void make_edges_unsigned(Cut& cut, const std::set<std::string>& tensors) {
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

  Flow flow_;
  std::string format_;
  std::string architecture_;
  std::vector<Cut> cuts_;
};

// `seen` has the observations of the subjects that have any, by their positions.
void mark_best(std::map<std::size_t, Observation>& seen, const Row& labels, std::size_t row) {
  std::vector<std::pair<const Layer*, std::size_t>> timed;
  for (const auto& [i, each] : seen) {
    if (each.layers.at(row).ms) timed.emplace_back(&each.layers[row], i);
  }
  if (labels.size() < 2 || timed.empty()) return;
  std::ranges::stable_sort(timed, {}, [](const auto& each) { return each.first->ms; });
  const bool is_clear = std::all_of(timed.begin() + 1, timed.end(), [&](const auto& other) {
    return other.first->ci_low > timed[0].first->ci_high;
  });
  for (auto& [i, each] : seen) {
    each.layers[row].best = labels[timed[0].second];
    each.layers[row].best_is_clear = is_clear;
  }
}

// A model has one of these, and a pipeline one for each stage.
struct CutModel {
  Isolation isolation;
  std::int64_t batch = 1;
};
using CutModels = std::deque<CutModel>;

void describe_all(const CutModels& models, const Record& record, std::span<Layer> layers) {
  for (std::size_t i = 0; i < models.size(); ++i) {
    const auto& [isolation, batch] = models[i];
    if (layers.size() < isolation.pieces()) throw Failure("the device has timed other layers");
    const std::span own = layers.first(isolation.pieces());
    layers = layers.subspan(own.size());
    isolation.describe(own, batch);
    if (!is_pipeline(record.requested)) continue;
    const Stage& stage = record.requested.stages.at(i);
    for (Layer& layer : own)
      layer = within_frame(std::move(layer), stage.name, stage.calls, batch / record.batch);
  }
}

void finish(const CutModels& models, std::span<Evidence> evidence, const HostContext& context) {
  std::vector<Record> records;
  std::map<std::size_t, Observation> seen;
  for (std::size_t i = 0; i < evidence.size(); ++i) {
    records.push_back(summarise(evidence[i]));
    if (!records[i].layers) continue;
    seen[i] = evidence[i].visits.back().observations.at(name);
    describe_all(models, records[i], seen[i].layers);
  }
  const Row labels = context.labels_of(records);
  for (std::size_t row = 0; !seen.empty() && row < seen.begin()->second.layers.size(); ++row)
    mark_best(seen, labels, row);
  for (const auto& [i, each] : seen) evidence[i].visits.back().observations[name] = each;
}

Finisher prepare(std::span<Subject> subjects, const Platform& target, const HostContext& context) {
  const auto models = std::make_shared<CutModels>();
  const std::vector<Stage>& stages = subjects[0].point.stages;
  for (std::size_t i = 0; i < std::max<std::size_t>(stages.size(), 1); ++i) {
    const auto model_of = [&](Subject& whole) -> Subject& {
      return stages.empty() ? whole : whole.stages.at(i);
    };
    const Subject& first = model_of(subjects[0]);
    models->push_back(
        {{first, context.method, context.preparer.outline(first.point, target), target},
         first.batch});
    Isolation& isolation = models->back().isolation;
    if (context.folder)
      isolation.save(*context.folder,
                     stages.empty() ? "" : fmt::format("{}_{}_", i, as_file_name(stages[i].name)));
    for (Subject& subject : subjects)
      isolation.add_pieces(model_of(subject), context.preparer.compiling());
  }
  return [models, context](std::span<Evidence> evidence) { finish(*models, evidence, context); };
}

void require_cuttable(const Point& point, Preparer& preparer) {
  for (const Stage& stage : point.stages) require_cuttable(stage.point, preparer);
  if (is_pipeline(point)) return;
  if (point.generates()) throw BadInput("--isolated cuts one call, and cannot cut a generation");
  const ModelIdentity model = preparer.source(point).identity;
  naming(point.model, [&] { require_sliceable(model.format, model.size_bytes); });
}

void check(const std::vector<Point>& points, const HostContext& context) {
  for (const Point& point : points) require_cuttable(point, context.preparer);
  std::error_code error;
  if (context.folder) create_directories(*context.folder, error);
  if (context.folder && (error || access(context.folder->c_str(), W_OK) != 0))
    throw BadInput("cannot write to {}: {}", context.folder->string(),
                   error ? error.message() : system_error_text());
  // Each piece is a file in memory.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

HostStep host_step() { return {name, prepare, check}; }

}  // namespace infermeter::isolation_pass
