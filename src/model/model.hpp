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

// These facts of a language model come from its file, or from its exporter's files beside it.
struct LanguageFacts {
  std::optional<std::int64_t> context;  // It can attend to so many positions.
  std::optional<std::int64_t> vocabulary;
  std::optional<std::int64_t> head_size;
  // A model that is opaque has at least so many elements in its cache for each position, up to its
  // sliding window.
  std::int64_t cache_per_position = 0;
  std::optional<std::int64_t> window;
};

// A Model is a network's structure, without its weights' values.
class Model {
 public:
  virtual ~Model() = default;

  // Returns the inputs that a caller must feed, as the file declares them.
  const std::vector<Port>& inputs() const { return inputs_; }
  // `inputs` are the declared ones, with what is known of their sizes. `values` has the contents
  // of any of them, by name: these can decide branches and shapes.
  virtual Graph analyse(const std::vector<Port>& inputs,
                        const std::map<std::string, Tensor>& values) const = 0;
  // Tells whether its runtimes can replace the input sizes that the file fixes.
  virtual bool resizable() const { return false; }
  // Returns the inputs that have a default in the file, and that a caller may feed too.
  virtual std::vector<Port> optional_inputs() const { return {}; }
  // Returns facts only for a file that can do nothing but generate.
  virtual std::optional<LanguageFacts> language_facts() const { return std::nullopt; }
  // Returns weights only for a file that comes without its own.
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
  std::string digest;  // The digest and the size cover external weights too.
  std::int64_t size_bytes = 0;
  std::int64_t subnormal_weights = 0;
  std::vector<FileStamp> stamps;  // Each file that was read has one.
  std::vector<Warning> warnings;
  std::filesystem::path path;  // This is the graph's file, even if the weights were named.
  std::optional<std::filesystem::path> weights_path;
  std::vector<std::string> signatures;   // These are the functions that the file names.
  std::optional<std::string> signature;  // `model` is this one of them.
};

// Returns the path itself, or the one model in a folder. Throws BadInput.
std::filesystem::path model_file_at(const std::filesystem::path& path);

// Throws BadInput, with the cause, for whatever is not a whole model in a known format, and for
// a `signature` that the file lacks.
ModelFile read_model(const std::filesystem::path& given,
                     const std::optional<std::string>& signature = {});

}  // namespace infermeter
