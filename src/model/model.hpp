#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"
#include "base/warning.hpp"
#include "model/graph.hpp"

namespace infermeter {

// A model's structure, without its weights' values.
class Model {
 public:
  virtual ~Model() = default;

  // Those that a caller must feed, as declared.
  const std::vector<Port>& inputs() const { return inputs_; }
  // `inputs` are the declared ones, with what is known of their sizes. `values` has the contents
  // of any of them, by name: these can decide branches and shapes.
  virtual Graph analyse(const std::vector<Port>& inputs,
                        const std::map<std::string, Tensor>& values) const = 0;
  // Whether its runtimes can replace the input sizes that the file fixes.
  virtual bool resizable() const { return false; }
  // Those that have a default in the file, and that a caller may feed too.
  virtual std::vector<Port> optional_inputs() const { return {}; }
  // For a file that comes without its weights.
  virtual std::optional<MemoryFile> generate_weights(const std::vector<Port>& /*inputs*/,
                                                     std::uint64_t /*seed*/) const {
    return std::nullopt;
  }

 protected:
  std::vector<Port> inputs_;
};

struct ModelFile {
  std::shared_ptr<const Model> model;
  std::string format;
  std::string digest;  // These two cover external weights too.
  std::int64_t size_bytes = 0;
  std::int64_t subnormal_weights = 0;
  std::vector<FileStamp> stamps;  // Of the files that were read.
  std::vector<Warning> warnings;
  std::filesystem::path path;  // Of the graph, if the weights were named instead.
  std::optional<std::filesystem::path> weights_path;
  std::vector<std::string> signatures;   // The functions that the file names.
  std::optional<std::string> signature;  // The one of them that `model` is.
};

// Throws BadInput, with the cause, for whatever is not a whole model in a known format, and for
// a `signature` that the file lacks.
ModelFile read_model(const std::filesystem::path& given,
                     const std::optional<std::string>& signature = {});

}  // namespace infermeter
