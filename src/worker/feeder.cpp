#include "worker/feeder.hpp"

#include <algorithm>
#include <utility>

#include "base/lists.hpp"

namespace infermeter {
namespace {

// A backend copies as many values as the shape says, and a job may come from another machine.
bool fits(const Tensor& tensor, const TensorSpec& input) {
  const TensorSpec& spec = tensor.spec;
  const bool is_whole =
      spec.dtype == DType::string
          ? std::ssize(tensor.strings) == element_count(spec.shape) && tensor.bytes.view().empty()
          : std::ssize(tensor.bytes.view()) == byte_size(spec.dtype, spec.shape) &&
                tensor.strings.empty();
  return is_whole && spec.name == input.name && spec.dtype == input.dtype &&
         spec.sequence == input.sequence;
}

}  // namespace

void Feeder::add(const std::string& calls_file, LoadedModel& model,
                 const std::vector<Tensor>& own) {
  const std::vector<TensorSpec> specs = specs_of(own);
  feeds_.push_back(
      {CallReader(calls_file), &model, &own, specs, {transformed(specs, &TensorSpec::shape)}});
}

bool Feeder::give(Feed& feed, const std::vector<Tensor>& inputs) {
  if (!std::ranges::equal(inputs, feed.held, fits))
    throw Failure("a call of the data does not fit the model's inputs");
  const std::vector<TensorSpec> specs = specs_of(inputs);
  if (specs != std::exchange(feed.held, specs)) feed.model->resize(specs);
  feed.model->copy_in(inputs);
  return feed.sizes_seen.insert(transformed(specs, &TensorSpec::shape)).second;
}

bool Feeder::start_at(std::optional<std::int64_t> call) {
  if (feeds_.empty()) return false;
  const bool was_on = std::exchange(next_, call).has_value();
  if (!was_on || call) return false;
  for (Feed& feed : feeds_) give(feed, *feed.own);
  return true;
}

bool Feeder::give_next() {
  bool is_new = false;
  for (Feed& feed : feeds_) is_new |= give(feed, feed.calls.at(next_.value()).tensors);
  ++next_.value();
  return is_new;
}

}  // namespace infermeter
