#include "prepare/data/sample_files.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/system/files.hpp"
#include "model/tensor_files/array_stream.hpp"
#include "model/tensor_files/tensor_file.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;
using Take = std::function<void(FileCall)>;

constexpr std::int64_t most_samples_in_set = 10'000'000;

// NumPy numbers the arrays that it is given without names, and those go by their order.
Row arrays_for(const std::vector<Port>& inputs, const fs::path& file) {
  const Row arrays = arrays_in(file);
  Row chosen;
  for (const Port& input : inputs) {
    const std::string numbered = fmt::format("arr_{}", chosen.size());
    if (has(arrays, input.name) || has(arrays, numbered)) {
      chosen.push_back(has(arrays, input.name) ? input.name : numbered);
    } else if (has(arrays, "") && inputs.size() == 1) {
      chosen.emplace_back();
    } else {
      throw BadInput("there is no array for input '{}'{}; the file has {}", input.name,
                     suggestion(input.name, arrays),
                     arrays.empty()    ? "none"
                     : has(arrays, "") ? "one without a name"
                                       : join(arrays));
    }
  }
  return chosen;
}

template <typename Step>
auto for_array(const Port& input, Step step) {
  return naming(fmt::format("the array for '{}'", input.name), step);
}

void require_count(std::int64_t samples) {
  if (samples == 0) throw BadInput("it is empty: there is no sample in it");
  if (samples > most_samples_in_set)
    throw BadInput("it has more than the limit of {} samples", most_samples_in_set);
}

// A sample is a row of the input, unless it has the input's own rank and no leading size of one.
bool holds_whole_inputs(const Shape& array, const Port& input) {
  if (!input.dimensions || array.size() != input.dimensions->size() + 1) return false;
  return array.size() == 1 || array[1] != 1;
}

void repeat_last_row(Tensor& tensor, std::int64_t rows) {
  const std::int64_t had = std::exchange(tensor.spec.shape.at(0), rows);
  if (had == rows) return;
  std::string bytes(tensor.bytes.view());
  const std::string last = bytes.substr(bytes.size() - bytes.size() / had);
  const Row texts(tensor.strings.end() - std::ssize(tensor.strings) / had, tensor.strings.end());
  for (std::int64_t row = had; row < rows; ++row) {
    bytes += last;
    tensor.strings.insert(tensor.strings.end(), texts.begin(), texts.end());
  }
  tensor.bytes = Blob(std::move(bytes));
}

std::vector<ArrayStream> open_arrays(const fs::path& file, const std::vector<Port>& inputs) {
  std::vector<ArrayStream> arrays;
  for (const std::string& name : arrays_for(inputs, file)) {
    const Port& input = inputs[arrays.size()];
    for_array(input, [&] { arrays.emplace_back(file, name); });
    const Shape& shape = arrays.back().shape();
    if (shape.empty())
      throw BadInput("the array for '{}' has no axis to count samples", input.name);
    if (shape[0] != arrays[0].shape()[0])
      throw BadInput("there are {} samples for input '{}', and {} for '{}'", arrays[0].shape()[0],
                     inputs[0].name, shape[0], input.name);
  }
  return arrays;
}

void read_arrays(const fs::path& file, const std::vector<Port>& inputs, std::int64_t batch,
                 const Take& take) {
  std::vector<ArrayStream> arrays = open_arrays(file, inputs);
  const std::int64_t samples = arrays[0].shape()[0];
  require_count(samples);
  bool are_whole = false;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    are_whole |= holds_whole_inputs(arrays[i].shape(), inputs[i]);
  const std::int64_t rows = are_whole ? 1 : batch;
  for (std::int64_t first = 0; first < samples; first += rows) {
    const std::int64_t count = std::min(rows, samples - first);
    FileCall call{.name = std::to_string(first)};
    if (!are_whole) call.batch = rows;
    for (std::int64_t i = 0; i < count; ++i) call.samples.push_back(std::to_string(first + i));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      Tensor& tensor = call.tensors.emplace_back(
          for_array(inputs[i], [&] { return arrays[i].next_rows(count); }));
      repeat_last_row(tensor, rows);
      Shape& shape = tensor.spec.shape;
      if (inputs[i].dimensions && shape.size() == inputs[i].dimensions->size() + 1)
        shape.erase(shape.begin() + (holds_whole_inputs(shape, inputs[i]) ? 0 : 1));
    }
    naming("sample " + call.name, [&] { take(call); });
  }
}

std::vector<Tensor> read_test_data(const fs::path& folder, const std::vector<Port>& inputs) {
  std::vector<Tensor> found;
  for (fs::path file; exists(file = folder / fmt::format("input_{}.pb", found.size()));)
    found.push_back(read_tensor_file(file));
  const auto name_of = [](const Tensor& tensor) { return tensor.spec.name; };
  const auto is_input = [&](const Tensor& tensor) {
    return std::ranges::count(inputs, tensor.spec.name, &Port::name) > 0;
  };
  const bool by_name = std::ranges::any_of(found, is_input);
  std::vector<Tensor> tensors;
  for (const Port& input : inputs) {
    const auto tensor = by_name ? std::ranges::find(found, input.name, name_of)
                                : found.begin() + std::min(std::ssize(tensors), std::ssize(found));
    if (tensor == found.end()) throw BadInput("there is no input_N.pb for input '{}'", input.name);
    tensors.push_back(*tensor);
  }
  return tensors;
}

// One sample is often saved without its batch axis.
std::vector<Tensor> read_call_file(const fs::path& file, const std::vector<Port>& inputs) {
  std::vector<Tensor> tensors;
  for (const std::string& name : arrays_for(inputs, file)) {
    const Port& input = inputs[tensors.size()];
    Shape& shape =
        tensors.emplace_back(for_array(input, [&] { return ArrayStream(file, name).whole(); }))
            .spec.shape;
    if (input.dimensions && shape.size() + 1 == input.dimensions->size())
      shape.insert(shape.begin(), 1);
  }
  return tensors;
}

// Numbers in names count by their value, so that 10.npz follows 9.npz.
bool comes_before(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

void read_folder(const fs::path& folder, const fs::path& labels, const std::vector<Port>& inputs,
                 const Take& take) {
  Row names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || equivalent(entry.path(), labels, unreadable)) continue;
    if (matches("*.npz", name) || matches("*.npy", name) || name.starts_with("test_data_set_"))
      names.push_back(name);
  }
  // An .npy file among the other kinds is something else, such as their labels.
  const auto is_lone_array = [](const std::string& name) { return matches("*.npy", name); };
  if (!std::ranges::all_of(names, is_lone_array)) std::erase_if(names, is_lone_array);
  if (names.empty())
    throw BadInput("it is empty: it has no .npz file and no test_data_set_* folder");
  require_count(std::ssize(names));
  std::ranges::sort(names, comes_before);
  for (const std::string& name : names) {
    const fs::path path = folder / name;
    naming(name, [&] {
      take(
          {name, is_directory(path) ? read_test_data(path, inputs) : read_call_file(path, inputs)});
    });
  }
}

}  // namespace

void read_calls(const fs::path& path, const fs::path& labels, const std::vector<Port>& inputs,
                std::int64_t batch, const Take& take) {
  is_directory(path) ? read_folder(path, labels, inputs, take)
                     : read_arrays(path, inputs, batch, take);
}

}  // namespace infermeter
