#include <zlib.h>

#include <array>
#include <regex>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "model/formats.hpp"

namespace infermeter::relax_format {
namespace {

constexpr std::string_view mark = "infermeter_untuned_at_";
constexpr std::string_view mark_if_tuned = "infermeter_tuned_at_";

// A module has no list of its inputs, but it holds the error message for a wrong value of each.
std::vector<Port> find_inputs(std::string_view bytes) {
  constexpr std::string_view start = "ErrorContext(fn=main, loc=param[";
  const std::regex message(
      R"re(^(\d{1,6})\], param=(.+?), annotation=(R\.Tensor\((\((.*?)\), )?dtype="(\w+)")?)re");
  std::map<int, Port> found;
  for (std::size_t at = bytes.find(start); at != std::string::npos;
       at = bytes.find(start, at + 1)) {
    const std::string text(bytes.substr(at + start.size(), 500));
    std::smatch parts;
    if (!std::regex_search(text, parts, message)) continue;
    Port& port = found[std::stoi(parts[1])] = {parts[2], dtype_named(parts[6].str())};
    if (!parts[3].matched) port.kind = "value other than a typed tensor";
    if (!parts[4].matched) continue;
    port.dimensions.emplace();
    for (std::string size : split(parts[5].str(), ',')) {
      std::erase(size, '"');
      if (!size.empty())
        port.dimensions->push_back({parse_integer(size), parse_integer(size) ? "" : size});
    }
  }
  std::vector<Port> inputs = transformed(found, [](const auto& entry) { return entry.second; });
  if (inputs.empty() && !contains(bytes, mark) && !contains(bytes, mark_if_tuned))
    throw BadInput(
        "it is not a module of TVM's Relax compiler with a function main that takes tensors");
  return inputs;
}

// A module that we compiled has functions that are named for its precision and its batch.
std::optional<std::string> marked(std::string_view bytes, std::string_view start) {
  const std::size_t at = bytes.find(start);
  if (at == std::string::npos) return std::nullopt;
  const std::string_view rest = bytes.substr(at + start.size(), 24);
  return std::string(rest.substr(0, rest.find("_end")));
}

// A module's outputs are unknown, so they cannot confirm a batch. Three axes may be one image.
std::optional<std::int64_t> guessed_batch(const std::vector<Port>& inputs) {
  if (inputs.empty() || !inputs[0].dimensions) return std::nullopt;
  const std::vector<Dimension>& sizes = *inputs[0].dimensions;
  return sizes.size() == 2 || sizes.size() > 3 ? sizes[0].size : std::nullopt;
}

// A module's kernels name the types that they expect in their error messages.
std::string guessed_precision(std::string_view bytes, const std::vector<Port>& inputs) {
  const std::string of_inputs = overall_precision({}, inputs, {});
  const bool has_narrower = contains(bytes, "float16") || contains(bytes, "int8");
  return of_inputs == "fp32" && has_narrower ? "mixed" : of_inputs;
}

class RelaxModule final : public Model {
 public:
  explicit RelaxModule(std::string_view bytes) {
    inputs_ = find_inputs(bytes);
    precision_ =
        marked(bytes, mark)
            .value_or(marked(bytes, mark_if_tuned).value_or(guessed_precision(bytes, inputs_)));
    batch_ = parse_integer(marked(bytes, "infermeter_batch_").value_or(""));
    if (!batch_) batch_ = guessed_batch(inputs_);
    for (Port& input : inputs_) {
      const Shape shape = input.shape().value_or(Shape{});
      if (shape.size() > 1 && shape[0] != batch_ && shape[1] == batch_) input.batch_axis = 1;
    }
  }

  Graph analyse(const std::vector<Port>& /*inputs*/,
                const std::map<std::string, Tensor>& /*values*/) const override {
    const Count unknown = Count::unknown("a compiled module does not show its layers");
    return {
        .operators = {{.name = "main", .op = "compiled", .macs = unknown, .parameters = unknown}},
        .precision = precision_,
        .layer_batch = batch_};
  }

 private:
  std::string precision_;
  std::optional<std::int64_t> batch_;
};

ModelFile module_of(std::string_view bytes) {
  ModelFile file{.model = std::make_shared<RelaxModule>(bytes)};
  if (marked(bytes, mark)) {
    file.warnings.push_back(
        {"untuned",
         "TVM compiled this model, or some of it, without tuning: on a CPU that gives plain loops "
         "on one thread, many times slower than TVM can be. Add --option tune=5m, or longer."});
  }
  return file;
}

// A member's header states its size, so one that is too large is refused before it is unpacked.
std::size_t after_whole_headers(std::string_view tar, std::size_t header) {
  constexpr std::size_t block = 512;
  while (header + block <= tar.size() && tar[header] != '\0') {
    const std::string octal(tar.substr(header + 124, 12));
    // From 8 GiB on, the size is binary, and its first bit is set.
    const bool is_binary = (static_cast<unsigned char>(octal[0]) & 0x80U) != 0;
    const std::size_t size = is_binary ? std::size_t{8} << 30U
                                       : std::strtoull(octal.c_str(), nullptr, 8) & 0777777777777U;
    header += block + (size + block - 1) / block * block;
  }
  return header;
}

}  // namespace

// TVM's Relax compiler exports a shared library, or an archive of object files.
ModelFile read_library(const ModelBytes& file) { return module_of(file.graph); }

ModelFile read_archive(const ModelBytes& file) {
  constexpr std::size_t largest = std::size_t{4} << 30U;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> archive(gzopen(file.path.c_str(), "rb"),
                                                           gzclose);
  std::string bytes;
  std::size_t next_header = 0;
  std::array<char, 1 << 16> chunk{};
  for (int size = 0; (size = gzread(archive.get(), chunk.data(), chunk.size())) > 0;) {
    bytes.append(chunk.data(), size);
    next_header = after_whole_headers(bytes, next_header);
    if (next_header > largest) throw BadInput("it unpacks to more than the limit of 4 GiB");
    // Only padding follows the last member.
    if (bytes.size() > next_header + (1U << 20U)) throw BadInput("it is not a tar archive");
  }
  int status = Z_ERRNO;
  gzerror(archive.get(), &status);
  if (status != Z_OK) throw BadInput("it is a truncated or damaged archive");
  return module_of(bytes);
}

}  // namespace infermeter::relax_format
