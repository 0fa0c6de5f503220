#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {

std::vector<ProfilerEvent> take_events(const Api& api, Handle profiler) {
  api.stop_profiler(profiler);
  std::vector<ProfilerEvent> events(api.event_count.get<int>(profiler));
  api.events(profiler, static_cast<int>(events.size()), events.data());
  return events;
}

// An event is written when it begins, so those within it follow it.
KernelProfile profile_of(const std::vector<ProfilerEvent>& events, std::size_t main_graph,
                         std::size_t operators) {
  ProfileWriter writer;
  bool is_on_gpu = false;
  bool awaits_call = false;  // A run has begun, which may only be one that resets the state.
  for (const ProfilerEvent& event : events) {
    const std::string tag = event.tag;
    const auto us = static_cast<double>(event.elapsed_us());
    if (tag == "LiteRT::Run[buffer registration]") awaits_call = true;
    if (event.type != ProfilerEvent::operator_type && event.type != ProfilerEvent::inner_type &&
        event.type != ProfilerEvent::delegated_type)
      continue;
    if (awaits_call && event.subgraph != main_graph) continue;
    if (std::exchange(awaits_call, false)) writer.begin_call();
    if (event.subgraph != main_graph || event.type == ProfilerEvent::inner_type) {
      writer.add_nested(1);
    } else if (event.type == ProfilerEvent::delegated_type) {
      // The event is the GPU's, or else XNNPACK's, which has no event of its own around these.
      Kernel kernel{.name = tag, .op = tag, .clue = Kernel::Clue::order};
      if (!is_on_gpu) kernel.device = "cpu";
      writer.add(std::move(kernel), us);
    } else if (event.node >= operators) {
      // A delegate's nodes follow the file's. The GPU's lasts several times too long, since it
      // runs its kernels again to time them.
      is_on_gpu = tag == "LITERT_WEBGPU";
      if (!is_on_gpu) writer.add({tag, tag, Kernel::Clue::block}, us);
    } else {
      is_on_gpu = false;
      writer.add({.name = fmt::format("{} {}", tag, event.node),
                  .op = tag,
                  .clue = Kernel::Clue::position,
                  .position = event.node,
                  .device = "cpu"},
                 us);
    }
  }
  return writer.finish(0.5);
}

}  // namespace infermeter::litert
