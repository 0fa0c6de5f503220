#pragma once

#include "networks/random/draft.hpp"

// The layers of random networks. Each is written in one of the ways in which exporters write it.
// Axes count the batch, as ONNX's do.
namespace infermeter::networks::random {

struct Filter {
  std::int64_t size = 1;
  std::int64_t stride = 1;  // A small input is not strided.
  std::int64_t groups = 1;
  std::int64_t dilation = 1;
  bool is_padded = true;
  std::optional<std::size_t> only_along;  // The filter has the size 1 on the other axes.
};

// These take channels, and then one or two axes of positions.
Value convolve(Draft& draft, Value x, std::int64_t channels, Filter filter, bool has_bias = true);
// This adds the style's normalisation, and the next one its activation too.
Value conv_norm(Draft& draft, const Value& x, std::int64_t channels, const Filter& filter = {});
Value conv_unit(Draft& draft, const Value& x, std::int64_t channels, const Filter& filter = {});
Value batch_norm(Draft& draft, const Value& x);
Value pool(Draft& draft, const char* op, const Value& x, Filter filter);
Value global_pool(Draft& draft, const Value& x);
Value upsample(Draft& draft, const Value& x);
Value squeeze_and_excite(Draft& draft, const Value& x);
Value pad(Draft& draft, const Value& x, std::int64_t before, std::int64_t after, const char* mode);

Value activate(Draft& draft, const Value& x);
Value gelu(Draft& draft, const Value& x);
Value add(Draft& draft, const Value& a, const Value& b);
Value reduce(Draft& draft, const char* op, const Value& x, const Shape& axes);

// These two work along the last axis.
Value dense(Draft& draft, const Value& x, std::int64_t outputs, bool has_bias = true);
Value layer_norm(Draft& draft, const Value& x);

Value reshape(Draft& draft, const Value& x, const Shape& shape);
// Returns the sizes of the batch of `x` and of `sample`, as a tensor.
Value sizes_with_batch(Draft& draft, const Value& x, const Shape& sample);
Value flatten(Draft& draft, const Value& x);
Value transpose(Draft& draft, const Value& x, const Shape& order);
Value concat(Draft& draft, const std::vector<Value>& parts, std::int64_t axis = 1);
Value slice(Draft& draft, const Value& x, std::int64_t axis, std::int64_t start, std::int64_t end);
std::vector<Value> split_evenly(Draft& draft, const Value& x, std::int64_t axis,
                                std::int64_t parts);

// Ends a network with class scores for a flat value.
Value classify(Draft& draft, Value x);

}  // namespace infermeter::networks::random
