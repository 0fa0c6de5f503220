#include "prepare/data/packed_data.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/tensors/call_file.hpp"
#include "model/tensor_files/tensor_file.hpp"
#include "prepare/data/sample_files.hpp"
#include "prepare/inputs/input_shapes.hpp"

namespace infermeter {
namespace {

// --labels is FILE, or OUTPUT=FILE. Either name may have an equals sign.
struct LabelsFlag {
  std::string output;
  std::string file;
};

LabelsFlag labels_flag(const Point& point) {
  const std::string text = point.labels().value_or("");
  for (std::size_t start = 0; start < text.size();
       start = std::min(text.find('=', start), text.size()) + 1) {
    if (std::error_code unreadable;
        std::filesystem::is_regular_file(text.substr(start), unreadable))
      return {text.substr(0, std::max<std::size_t>(start, 1) - 1), text.substr(start)};
  }
  return {"", text};
}

std::vector<std::int64_t> read_labels(const std::string& file) {
  const Tensor tensor = read_tensor_file(file);
  const Shape& shape = tensor.spec.shape;
  if (!is_numeric(tensor.spec.dtype) || shape.empty() || element_count(shape) != shape[0])
    throw BadInput("it has {} {}, and not one whole number for each sample",
                   dtype_name(tensor.spec.dtype), format_shape(shape));
  std::vector<std::int64_t> labels;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const Number label = element_at(tensor.spec.dtype, tensor.bytes.view(), i);
    if (label < 0 || !can_hold(DType::int32, label))
      throw BadInput("label {} is {}, and classes are whole numbers from 0", i,
                     static_cast<double>(label));
    labels.push_back(static_cast<std::int64_t>(label));
  }
  return labels;
}

// Bytes of an image would pass for its scaled values, and give a plausible accuracy.
void require_same_kind(const Port& input, DType given) {
  const auto is_real = [](DType dtype) { return element_kind(dtype) == ElementKind::floating; };
  const bool are_bits = given == DType::uint16 && input.dtype == DType::bfloat16;
  const bool fits = input.quantisation ? is_real(given) : is_real(given) == is_real(input.dtype);
  if (fits || are_bits || given == input.dtype) return;
  throw BadInput("its type is {}, and the model takes {}. Save it as the model gets it",
                 dtype_name(given), dtype_name(input.dtype));
}

// Any stretch of this order has sizes from all over the set, so a short launch is a fair sample
// of it. The first call has the median size.
std::vector<std::int64_t> spread_by_size(const std::vector<std::int64_t>& sizes) {
  const std::int64_t count = std::ssize(sizes);
  std::vector<std::int64_t> sorted(count);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](std::int64_t call) { return sizes[call]; });
  std::int64_t stride = std::llround(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(stride, count) != 1) ++stride;
  std::vector<std::int64_t> order(count);
  for (std::int64_t i = 0; i < count; ++i) order[i] = sorted[(count / 2 + i * stride) % count];
  return order;
}

class Packer {
 public:
  Packer(const Model& model, const Point& point, std::int64_t memory_bytes)
      : model_(model), point_(point), memory_bytes_(memory_bytes), writer_(file()) {
    std::ranges::copy_if(model.inputs(), std::back_inserter(inputs_),
                         [&](const Port& input) { return !point.inputs.contains(input.name); });
    if (inputs_.empty()) throw BadInput("--data: no input is left for it to give");
    for (const Port& input : inputs_) {
      if (input.kind != "tensor")
        throw BadInput("--data gives only tensors, and input '{}' is a {}", input.name, input.kind);
    }
    if (point.labels())
      labels_ = naming("--labels " + flag_.file, [&] { return read_labels(flag_.file); });
  }

  PackedData pack() {
    const std::string path = point_.data().value();
    naming("--data " + path, [&] {
      read_calls(path, flag_.file, inputs_, rows_per_call(),
                 [&](FileCall call) { add(std::move(call)); });
    });
    if (point_.labels() && std::ssize(labels_) != samples_)
      throw BadInput("--labels {} has {} labels, and --data {} has {} samples",
                     point_.labels().value(), labels_.size(), path, samples_);
    PackedData data{
        .plan = {{file()}, writer_.finish(spread_by_size(sizes_)), samples_, std::ssize(shapes_)},
        .folder = folder_};
    for (const Tensor& tensor : CallReader(file()).at(0).tensors)
      data.typical[tensor.spec.name] = {tensor, as_steps_.contains(tensor.spec.name)};
    if (labels_.empty()) return data;
    data.labelled_output = flag_.output;
    data.highest_label = std::ranges::max(labels_);
    data.plan.labels_digest = digest_of(
        {{reinterpret_cast<const char*>(labels_.data()), labels_.size() * sizeof labels_[0]}});
    return data;
  }

 private:
  // What follows from a call's sizes.
  struct Sized {
    std::int64_t batch = 1;
    std::vector<Tensor> inputs;  // Only those of --input have their values.
  };

  std::string file() const { return folder_->path() / "calls"; }

  std::int64_t rows_per_call() const {
    const auto& dimensions = inputs_[0].dimensions;
    const Dimension first = dimensions && !dimensions->empty() ? dimensions->front() : Dimension{};
    if (const auto shape = point_.shapes.find(inputs_[0].name);
        shape != point_.shapes.end() && !shape->second.empty())
      return std::max<std::int64_t>(shape->second[0], 1);
    if (first.size && !(model_.resizable() && point_.batch))
      return std::max<std::int64_t>(*first.size, 1);
    if (point_.dims.contains(first.name))
      return std::max<std::int64_t>(point_.dims.at(first.name), 1);
    return point_.batch.value_or(1);
  }

  // Analysing a graph is slow, and without --input only a leading size can change the answer.
  const Sized& sized_as(const GivenInputs& given, const std::map<std::string, Shape>& shapes) {
    const Shape& main = shapes.at(inputs_[0].name);
    const std::string key =
        json_text(point_.inputs.empty() ? Json(main.empty() ? 0 : main[0]) : Json(shapes));
    if (const auto known = sized_.find(key); known != sized_.end()) return known->second;
    ResolvedModel resolved = resolve(model_, point_, memory_bytes_, given);
    require_runnable(resolved.inputs);
    Sized& sized = sized_[key] = {resolved.batch};
    for (const Port& input : resolved.inputs)
      sized.inputs.push_back(given.contains(input.name) ? Tensor{{input.name}}
                                                        : resolved.given.at(input.name));
    return sized;
  }

  void add(FileCall call) {
    GivenInputs given;
    std::map<std::string, Shape> shapes;
    std::int64_t& size = sizes_.emplace_back();
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Port& input = inputs_[i];
      size += element_count(shapes[input.name] = call.tensors[i].spec.shape);
      given[input.name] = naming(fmt::format("the array for '{}'", input.name), [&] {
        require_same_kind(input, call.tensors[i].spec.dtype);
        return as_input(input, std::move(call.tensors[i]));
      });
      if (given[input.name].as_steps) as_steps_.insert(input.name);
    }
    if (size == 0) throw BadInput("it has no values");
    if (shapes_.insert(shapes).second)
      size_inputs(model_.resizable() ? opened_for(inputs_, point_, shapes) : inputs_, point_,
                  shapes);
    const Sized& sized = sized_as(given, shapes);
    StoredCall stored{sized.inputs, call.batch.value_or(sized.batch), call.samples};
    for (Tensor& tensor : stored.tensors) {
      if (given.contains(tensor.spec.name)) tensor = given.at(tensor.spec.name).tensor;
    }
    if (!call.batch) stored.samples = names_within(call.name, stored.batch);
    for (std::size_t i = 0; i < stored.samples.size(); ++i, ++samples_) {
      if (samples_ < std::ssize(labels_)) stored.labels.push_back(labels_[samples_]);
    }
    writer_.add(stored);
  }

  static Row names_within(const std::string& call, std::int64_t batch) {
    Row names(batch, call);
    for (std::int64_t i = 0; batch > 1 && i < batch; ++i) names[i] += fmt::format("[{}]", i);
    return names;
  }

  const Model& model_;
  const Point& point_;
  LabelsFlag flag_ = labels_flag(point_);
  std::int64_t memory_bytes_;
  std::shared_ptr<const ScratchFolder> folder_ = std::make_shared<ScratchFolder>();
  CallWriter writer_;
  std::vector<Port> inputs_;  // The set gives these.
  std::vector<std::int64_t> labels_;
  std::int64_t samples_ = 0;
  std::vector<std::int64_t> sizes_;  // Each call has so many elements.
  std::set<std::map<std::string, Shape>> shapes_;
  std::set<std::string> as_steps_;
  std::map<std::string, Sized> sized_;
};

// An output that is the class itself, or whose size is not known, may have any number of classes.
constexpr std::int64_t any_class = std::numeric_limits<std::int32_t>::max() + std::int64_t{1};
constexpr std::int64_t unknown_classes = any_class + 1;

// The values of a sort are no longer at their classes' places.
bool is_sorted(const Port& output, const Graph& graph) {
  return std::ranges::any_of(graph.operators, [&](const Operator& node) {
    return lower_case(node.op).starts_with("topk") &&
           std::ranges::count(node.outputs, output.name, &Port::name) > 0;
  });
}

// Returns how many classes the output can tell apart, or 0 if it is no classifier's.
std::int64_t classes_of(const Port& output, const ResolvedModel& resolved) {
  if (output.kind != "tensor" || output.dtype == DType::string) return 0;
  const std::optional<Shape> shape = output.shape();
  if (!shape) return unknown_classes;
  const std::int64_t values = element_count(*shape) / resolved.batch;
  if (values == 1) return is_integer(output.dtype) && !output.quantisation ? any_class : 0;
  const bool is_one_row = std::ranges::count(*shape, values) > 0 &&
                          (resolved.batch == 1 || shape->front() == resolved.batch);
  return is_one_row && !is_sorted(output, resolved.graph) ? values : 0;
}

// A model may give its features, or other heads, beside the scores that the labels are for.
std::size_t scored_output(const ResolvedModel& resolved, const PackedData& data) {
  const std::vector<Port>& outputs = resolved.graph.outputs;
  const Row names = transformed(outputs, &Port::name);
  const std::string& named = data.labelled_output;
  if (!named.empty() && !has(names, named))
    throw BadInput("--labels: there is no output '{}'; the model has {}", named, join(names));
  const std::vector<std::int64_t> classes = transformed(outputs, [&](const Port& output) {
    return named.empty() || output.name == named ? classes_of(output, resolved) : 0;
  });
  if (classes.empty() || std::ranges::max(classes) == 0)
    throw BadInput("--labels: no output is a class, or a row of scores for two or more classes");
  Row with_room;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] > data.highest_label) with_room.push_back(names[i]);
  }
  if (with_room.empty())
    throw BadInput("--labels has the class {}, and the model's classes are 0 to {}",
                   data.highest_label, std::ranges::max(classes) - 1);
  if (with_room.size() == 1) return std::ranges::find(names, with_room[0]) - names.begin();
  for (const std::int64_t telling : {data.highest_label + 1, any_class}) {
    if (std::ranges::count(classes, telling) == 1)
      return std::ranges::find(classes, telling) - classes.begin();
  }
  throw BadInput("--labels could be for any of the outputs {}. Name one, as in --labels {}=FILE",
                 join(with_room), with_room[0]);
}

}  // namespace

std::string packing_key(const Model& model, const Point& point) {
  Json key{point.data(), point.labels(), point.batch,      point.inputs,
           point.shapes, point.dims,     model.resizable()};
  for (const Port& input : model.inputs())
    key.push_back(
        Json::array({input.name, input.dtype, input.describe_shape(), input.quantisation}));
  return json_to_bytes(key);
}

PackedData pack_data(const Model& model, const Point& point, std::int64_t memory_bytes) {
  return Packer(model, point, memory_bytes).pack();
}

DataPlan plan_for(const PackedData& data, const ResolvedModel& resolved) {
  DataPlan plan = data.plan;
  plan.costs_vary = plan.sizes > 1 || !resolved.graph.data_dependent_operators.empty();
  if (plan.labels_digest) plan.scored_output = scored_output(resolved, data);
  return plan;
}

}  // namespace infermeter
