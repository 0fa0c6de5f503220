#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"

// A call file holds the inputs, or the outputs, of any number of calls, and is never read whole.
// It lasts only as long as a job. Its numbers have eight bytes, and it has in this order:
//   - a zero, so that nothing takes it for a model;
//   - for each call, the length of a JSON header, that header, and each tensor's bytes;
//   - the calls' offsets, in the order in which they are to be made;
//   - the number of calls.
namespace infermeter {

struct StoredCall {
  std::vector<Tensor> tensors;
  std::int64_t batch = 1;
  std::vector<std::string> samples;  // The rest of the batch only fills it up.
  std::vector<std::int64_t> labels;  // Each sample has one, or none has.
};

// The methods of both classes throw Failure.
class CallWriter {
 public:
  explicit CallWriter(const std::filesystem::path& file);

  void add(const StoredCall& call);
  // `order` lists the calls by when they were added. Returns the file's digest.
  std::string finish(const std::vector<std::int64_t>& order = {});

 private:
  void put(std::string_view bytes);
  void put(std::int64_t number);

  std::filesystem::path path_;
  std::ofstream file_;
  Digester digester_;
  std::int64_t length_ = 0;
  std::vector<std::int64_t> offsets_;
};

class CallReader {
 public:
  explicit CallReader(const std::filesystem::path& file);

  std::int64_t calls() const { return calls_; }
  // After the last call, the first comes again.
  StoredCall at(std::int64_t position) const;

 private:
  std::string bytes_at(std::int64_t offset, std::int64_t count) const;
  std::int64_t number_at(std::int64_t offset) const;

  FileDescriptor file_;
  std::int64_t length_ = 0;
  std::int64_t calls_ = 0;
};

}  // namespace infermeter
