#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {

std::vector<ProfilerEvent> take_events(const Api& api, Handle profiler) {
  api.stop_profiler(profiler);
  std::vector<ProfilerEvent> events(api.event_count.get<int>(profiler));
  api.events(profiler, static_cast<int>(events.size()), events.data());
  return events;
}

namespace {

// XNNPACK names the types that a kernel reads, as in "Fully Connected (NC, QD8, F32, QC8W)".
std::optional<std::string> precision_in(const std::string& tag) {
  static const std::map<std::string, std::string> types{
      {"F32", "fp32"},  {"PF32", "fp32"}, {"F16", "fp16"}, {"PF16", "fp16"},
      {"BF16", "bf16"}, {"QS8", "int8"},  {"QU8", "int8"}, {"QC8", "int8"},
      {"QD8", "int8"},  {"QDU8", "int8"}, {"QP8", "int8"}, {"PQS8", "int8"}};
  const std::size_t open = tag.find('(') + 1;
  for (const std::string& word : split(tag.substr(open, tag.find(')') - open), ',')) {
    if (types.contains(word)) return types.at(word);
  }
  return std::nullopt;
}

// An event is written when it begins, so those within it follow it.
class EventReader {
 public:
  EventReader(std::size_t main_graph, std::size_t operators)
      : main_graph_(main_graph), operators_(operators) {}

  void read(const ProfilerEvent& event) {
    if (std::string_view(event.tag) == "LiteRT::Run[buffer registration]") awaits_call_ = true;
    if (event.type != ProfilerEvent::operator_type && event.type != ProfilerEvent::inner_type &&
        event.type != ProfilerEvent::delegated_type)
      return;
    if (awaits_call_ && event.subgraph != main_graph_) return;
    if (std::exchange(awaits_call_, false)) writer_.begin_call();
    if (event.type == ProfilerEvent::inner_type) return writer_.add_hidden_event();
    event.subgraph == main_graph_ ? read_in_main(event) : read_in_body(event);
  }

  KernelProfile finish() { return writer_.finish(0.5); }

 private:
  static double us_of(const ProfilerEvent& event) {
    return static_cast<double>(event.elapsed_us());
  }

  void read_in_main(const ProfilerEvent& event) {
    const std::string tag = event.tag;
    Kernel kernel{.name = tag, .op = tag, .device = "cpu", .precision = precision_in(tag)};
    if (event.type == ProfilerEvent::delegated_type) {
      // The event is the GPU's, or else XNNPACK's, which has no event of its own around these.
      kernel.clue = Kernel::Clue::order;
      if (is_on_gpu_) kernel.device.reset();
    } else if (event.node >= operators_) {
      // A delegate's nodes follow the file's. The GPU's lasts several times too long, since it
      // runs its kernels again to time them.
      is_on_gpu_ = tag == "LITERT_WEBGPU";
      if (is_on_gpu_) return;
      kernel = {tag, tag, Kernel::Clue::block};
    } else {
      is_on_gpu_ = false;
      kernel.name = fmt::format("{} {}", tag, event.node);
      kernel.clue = Kernel::Clue::position;
      kernel.position = event.node;
    }
    callers_.clear();
    bodies_.clear();
    add(std::move(kernel), event);
  }

  // A body belongs to the innermost caller that was running when the body was first seen.
  void read_in_body(const ProfilerEvent& event) {
    if (callers_.empty() || is_on_gpu_) return writer_.add_hidden_event();
    Body& body = bodies_.try_emplace(event.subgraph, Body{callers_.back()}).first->second;
    const auto caller = std::ranges::find(callers_, body.caller);
    if (caller != callers_.end()) callers_.erase(caller + 1, callers_.end());
    // XNNPACK numbers its kernels afresh after each operator that it leaves to LiteRT.
    const bool is_delegated = event.type == ProfilerEvent::delegated_type;
    if (std::exchange(last_body_, event.subgraph) != event.subgraph && !body.awaits_return)
      body.last_operator.clear();
    if (!is_delegated) body.last_operator = std::to_string(event.node);
    body.awaits_return = calls_a_graph(event.tag);
    const std::string place =
        is_delegated ? fmt::format("{}+{}", body.last_operator, event.node) : body.last_operator;
    add({.name = fmt::format("{} {}:{}", event.tag, event.subgraph, place),
         .op = event.tag,
         .clue = Kernel::Clue::order,
         .device = "cpu",
         .precision = precision_in(event.tag),
         .within = body.caller},
        event);
  }

  static bool calls_a_graph(const std::string& op) {
    return has({"IF", "WHILE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE", "STABLEHLO_CASE"}, op);
  }

  void add(Kernel kernel, const ProfilerEvent& event) {
    std::string key = writer_.add(std::move(kernel), us_of(event));
    if (calls_a_graph(event.tag)) callers_.push_back(std::move(key));
  }

  struct Body {
    std::string caller;
    std::string last_operator;
    bool awaits_return = false;
  };

  std::size_t main_graph_;
  std::size_t operators_;
  ProfileWriter writer_;
  bool is_on_gpu_ = false;
  bool awaits_call_ = false;  // A run has begun, which may only be one that resets the state.
  std::vector<std::string> callers_;
  std::map<std::uint64_t, Body> bodies_;  // The key is a subgraph's number.
  std::uint64_t last_body_ = 0;
};

}  // namespace

KernelProfile profile_of(const std::vector<ProfilerEvent>& events, std::size_t main_graph,
                         std::size_t operators) {
  EventReader reader(main_graph, operators);
  for (const ProfilerEvent& event : events) reader.read(event);
  return reader.finish();
}

}  // namespace infermeter::litert
