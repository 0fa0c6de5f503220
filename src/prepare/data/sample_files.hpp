#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "model/graph.hpp"

// The forms in which users keep a set of samples.
namespace infermeter {

// One call, in the types that its file has.
struct FileCall {
  std::string name;
  std::vector<Tensor> tensors;  // Each input has one, in order.
  // A call that was cut from arrays of samples has this batch, and these samples in it.
  std::optional<std::int64_t> batch;
  Row samples;
};

// Gives `take` each call of the set at `path`, in order. Arrays of samples are cut into calls of
// `batch`, and the file `labels` is no sample. Throws BadInput, and names the sample.
void read_calls(const std::filesystem::path& path, const std::filesystem::path& labels,
                const std::vector<Port>& inputs, std::int64_t batch,
                const std::function<void(FileCall)>& take);

}  // namespace infermeter
