#include "runtimes/openvino/ov_state.hpp"

namespace infermeter::openvino {

// An ov_infer_request_t holds nothing but a shared pointer to the C++ object.
State::State(const Api& api, const ov_infer_request_t* request)
    : request_(reinterpret_cast<const std::shared_ptr<void>*>(request)->get()),
      query_(api.library.function<std::vector<Variable>(void*)>(
          "_ZN2ov12InferRequest11query_stateEv")),
      reset_(api.library.function<void(void*)>("_ZN2ov12InferRequest11reset_stateEv")) {}

bool State::exists() const { return !query_(request_).empty(); }

}  // namespace infermeter::openvino
