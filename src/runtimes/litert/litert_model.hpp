#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtimes/litert/litert_api.hpp"
#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {

// LiteRT's interpreter can do more than its C API passes on, so three kinds of file are loaded from
// a changed copy:
// - It refuses variable, intermediate and variant tensors, such as an LSTM's, when it reads a file.
// - It cannot hand over an output whose size an operator sets while running.
// - It cannot reset a variable.
class ModelHandle {
 public:
  ModelHandle(const Api& api, Handle environment, const RequestedSettings& settings);

  Handle handle() const { return model_.get(); }
  std::size_t main_graph() const { return main_graph_; }
  std::size_t signature() const { return signature_; }
  bool has_state() const { return has_state_; }
  // This signature gives the variables their first values, if they could change a call's work.
  std::optional<std::size_t> resetting_signature() const { return resetting_signature_; }
  // The sizes of these outputs are known only after a call.
  const std::vector<std::string>& late_outputs() const { return late_outputs_; }
  // Each of these outputs has one more operator, which copies it to a buffer of ours.
  const std::vector<std::string>& copied_outputs() const { return copied_outputs_; }

 private:
  Bytes bytes_;
  std::vector<std::string> late_outputs_;
  std::vector<std::string> copied_outputs_;
  std::size_t main_graph_ = 0;
  std::size_t signature_ = 0;
  bool has_state_ = false;
  std::optional<std::size_t> resetting_signature_;
  Owned model_{nullptr, nullptr};
};

}  // namespace infermeter::litert
