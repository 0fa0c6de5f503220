#include "predict/sample.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "record/correction.hpp"

namespace infermeter::predict {
namespace {

// A kernel that is tied to no node counts for its neighbour. With more of such time, a sample would
// teach wrong costs.
constexpr double most_unmapped_share = 0.5;

struct KernelRow {
  std::optional<std::size_t> leader;
  double ms = 0;
  double events = 0;
};

// A product leads its kernel, and otherwise the node that the layer is named for, or its first.
std::optional<std::size_t> assign_roles(Sample& sample, const Layer& layer,
                                        const std::map<std::string, std::size_t>& places) {
  std::vector<std::size_t> members;
  for (const std::string& name : layer.nodes) {
    if (places.contains(name)) members.push_back(places.at(name));
  }
  if (members.empty()) return std::nullopt;
  const std::size_t leader = std::ranges::min(members, {}, [&](std::size_t place) {
    const Node& node = sample.network.nodes[place];
    return std::tuple(node.kind.group == Kind::Group::other, node.name != layer.name,
                      node.kind.name == arithmetic_on_sizes, place);
  });
  for (const std::size_t place : members)
    sample.roles[place] = place < leader ? Sample::joins_later : Sample::joins_earlier;
  sample.roles[leader] = Sample::leads;
  return leader;
}

// A change of layout is needed for the sake of the neighbour that lacks the products' layout.
std::size_t owner_of(const std::vector<KernelRow>& rows, std::size_t row, const Network& network) {
  std::optional<std::size_t> before;
  std::optional<std::size_t> after;
  for (std::size_t i = row; i-- > 0 && !before;) before = rows[i].leader;
  for (std::size_t i = row; i < rows.size() && !after; ++i) after = rows[i].leader;
  if (!before && !after) throw Failure("no kernel could be tied to the network's nodes");
  const auto is_convolution = [&](std::size_t place) {
    return network.nodes[place].kind.group == Kind::Group::convolution;
  };
  return !after || (before && is_convolution(*after) && !is_convolution(*before)) ? before.value()
                                                                                  : *after;
}

}  // namespace

INFERMETER_DEFINE_JSON(Sample, model, batch, keeps_sizes_open, median_ms, fastest_ms, speed_ratio,
                       is_by_reference, unit_ms, roles, kernel_ms, events)

void Sample::describe() {
  const auto name = networks::random::parse_name(model);
  if (!name) throw BadInput("'{}' is no random network", model);
  family = name->family;
  bulk = networks::random::draw(*name).bulk;
  network = network_of(open_model(model), {.model = model, .batch = batch}, keeps_sizes_open);
}

void take_times(Sample& sample, const Record& record) {
  if (record.error) throw Failure("{}", *record.error);
  if (!record.failed_passes.empty()) throw Failure("{}", record.failed_passes.begin()->second);
  if (has_warning(record, "opaque_block"))
    throw Failure("{} runs a network as one block, so its kernels cannot be timed", record.device);
  const Latency& latency = record.latency_ms.value();
  sample.median_ms = latency.median;
  sample.fastest_ms = latency.min;
  const Correction correction =
      correction_of(record.rounds).value_or(Correction{latency.median, 1});
  sample.speed_ratio = correction.ratio;
  sample.unit_ms = correction.probe_ms;
  sample.is_by_reference = has_reference(record.rounds);

  std::map<std::string, std::size_t> places;
  for (const Node& node : sample.network.nodes) places.emplace(node.name, places.size());
  sample.roles.assign(places.size(), Sample::joins_earlier);
  std::vector<KernelRow> rows;
  double all_ms = 0;
  double unmapped_ms = 0;
  for (const Layer& layer : record.layers.value()) {
    if (layer.kernels.empty()) continue;
    const double ms = layer.ms.value() * latency.min / latency.median;
    rows.push_back(
        {assign_roles(sample, layer, places), ms, static_cast<double>(layer.kernels.size())});
    all_ms += ms;
    if (layer.kind == "unmapped" && layer.nodes.size() != 1) unmapped_ms += ms;
  }
  if (rows.empty() || unmapped_ms > most_unmapped_share * all_ms)
    throw Failure("the runtime's kernels could not be tied to the network's nodes");

  std::map<std::size_t, KernelRow> by_leader;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    KernelRow& sum =
        by_leader[rows[i].leader ? *rows[i].leader : owner_of(rows, i, sample.network)];
    sum.ms += rows[i].ms;
    sum.events += rows[i].events;
  }
  for (const auto& [leader, sum] : by_leader) {
    sample.roles[leader] = Sample::leads;
    sample.kernel_ms.push_back(sum.ms);
    sample.events.push_back(sum.events);
  }
}

}  // namespace infermeter::predict
