#pragma once

#include <string>

#include <onnx/onnx_pb.h>

#include "base/tensors/tensor.hpp"

namespace infermeter::onnx_format {

inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

onnx::NodeProto cast_node(const std::string& input, const std::string& output, DType to);

// Turns every value of half precision into float32, which all operators take. The model's inputs
// and outputs keep their types, through casts that leave its nodes unsorted.
void widen_halves(onnx::ModelProto& model);

}  // namespace infermeter::onnx_format
