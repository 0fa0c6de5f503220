#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// A file as LiteRT's model. Its interpreter runs two kinds of file that its C API does not pass on,
// and those are loaded from a changed copy:
// - It refuses variable tensors, such as an LSTM's state, when it reads the file.
// - It cannot hand over an output whose size an operator sets while running.
class LoadedModel {
 public:
  LoadedModel(const Api& api, Handle environment, const std::string& path);

  Handle handle() const { return model_.get(); }
  std::size_t main_graph() const { return main_graph_; }
  // Each has one more operator, which copies it to a buffer of ours.
  const std::vector<std::string>& copied_outputs() const { return copied_outputs_; }

 private:
  std::vector<std::uint8_t> bytes_;
  std::vector<std::string> copied_outputs_;
  std::size_t main_graph_ = 0;
  Owned model_{nullptr, nullptr};
};

}  // namespace infermeter::litert
