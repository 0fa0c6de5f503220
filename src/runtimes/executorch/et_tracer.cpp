#include "base/text.hpp"
#include "runtimes/executorch/et_loaded_model.hpp"

namespace infermeter::et {
namespace {

using runtime::DelegateDebugIntId;
using runtime::EventTracerEntry;
using Logged = runtime::Result<bool>;

// The events nest: a call has instructions, and each of those one operator or a delegate's kernels.
class KernelTracer final : public Tracer {
 public:
  void start() override { writer_.emplace(); }
  KernelProfile finish() override { return writer_.value().finish(0.5); }

  EventTracerEntry start_profiling(const char* name, runtime::ChainID /*chain*/,
                                   runtime::DebugHandle /*handle*/) override {
    if (writer_ && std::string_view(name) == "Method::execute") writer_->begin_call();
    open_.push_back(name);
    has_inner_events_ = false;
    return {.start_time = runtime::pal_current_ticks()};
  }

  void end_profiling(EventTracerEntry entry) override {
    const et_timestamp_t end = runtime::pal_current_ticks();
    if (!has_inner_events_ && open_.size() > 1) add(open_.back(), end - entry.start_time);
    open_.pop_back();
  }

  EventTracerEntry start_profiling_delegate(const char* name, DelegateDebugIntId /*id*/) override {
    return start_profiling(name != nullptr ? name : "delegate", {}, {});
  }

  void end_profiling_delegate(EventTracerEntry entry, const void* /*data*/,
                              std::size_t /*size*/) override {
    end_profiling(entry);
  }

  void log_profiling_delegate(const char* name, DelegateDebugIntId /*id*/, et_timestamp_t start,
                              et_timestamp_t end, const void* /*data*/,
                              std::size_t /*size*/) override {
    add(name != nullptr ? name : "delegate", end - start);
  }

  // The rest are for memory and for debugging.
  void create_event_block(const char* /*name*/) override {}
  void track_allocation(runtime::AllocatorID /*id*/, std::size_t /*size*/) override {}
  runtime::AllocatorID track_allocator(const char* /*name*/) override { return 0; }
  Logged log_evalue(const runtime::EValue& /*value*/, runtime::LoggedEValueType /*type*/) override {
    return false;
  }
  void set_delegation_intermediate_output_filter(runtime::EventTracerFilterBase* /*any*/) override {
  }
#define IGNORE_OUTPUTS_OF(Type)                                                             \
  Logged log_intermediate_output_delegate(const char*, DelegateDebugIntId, Type) override { \
    return false;                                                                           \
  }
  IGNORE_OUTPUTS_OF(const ::executorch::aten::Tensor&)
  IGNORE_OUTPUTS_OF(runtime::ArrayRef<::executorch::aten::Tensor>)
  IGNORE_OUTPUTS_OF(const int&)
  IGNORE_OUTPUTS_OF(const bool&)
  IGNORE_OUTPUTS_OF(const double&)
#undef IGNORE_OUTPUTS_OF

 private:
  // An operator is named like "native_call_addmm.out", and a kernel like "Add (ND) #2".
  void add(std::string_view event, et_timestamp_t ticks) {
    constexpr std::string_view of_operator = "native_call_";
    has_inner_events_ = true;
    if (!writer_) return;
    std::string name(event.substr(0, event.rfind(" #")));
    if (event.starts_with(of_operator))
      name = name.substr(of_operator.size(), name.rfind('.') - of_operator.size());
    const auto [numerator, denominator] = runtime::pal_ticks_to_ns_multiplier();
    writer_->add({.name = name,
                  .op = has({"addmm", "bmm", "linear", "mm"}, name) ? "MatMul" : name,
                  .clue = Kernel::Clue::order,
                  .may_stand_alone = true},
                 static_cast<double>(ticks * numerator) / static_cast<double>(denominator) / 1e3);
  }

  std::optional<ProfileWriter> writer_;
  std::vector<const char*> open_;
  bool has_inner_events_ = false;
};

}  // namespace

std::unique_ptr<Tracer> make_tracer() { return std::make_unique<KernelTracer>(); }

}  // namespace infermeter::et
