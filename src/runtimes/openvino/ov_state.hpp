#pragma once

#include "runtimes/openvino/ov_api.hpp"

namespace infermeter::openvino {

// The state is the variables that a request carries from one call to the next. The C API has
// nothing for them, so two methods of `ov::InferRequest` are called by their symbols.
class State {
 public:
  State(const Api& api, const ov_infer_request_t* request);

  bool exists() const;
  void reset() const { reset_(request_); }

 private:
  // This has the members of an `ov::VariableState`.
  struct Variable {
    std::shared_ptr<void> state;
    std::shared_ptr<void> plugin;
  };

  void* request_;
  std::vector<Variable> (*query_)(void*);
  void (*reset_)(void*);
};

}  // namespace infermeter::openvino
