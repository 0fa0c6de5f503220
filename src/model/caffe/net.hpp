#pragma once

#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "caffe.pb.h"
#include "model/graph.hpp"

// These functions parse Caffe's two files, and throw BadInput.
namespace infermeter::caffe_format {

constexpr std::int64_t largest_message = std::numeric_limits<int>::max();

struct Prototxt {
  schema::Net net;
  // Each layer is described like "Upsample 'up' (line 10, with upsample_param at line 12)".
  std::vector<std::string> descriptions;
};

Prototxt parse_prototxt(std::string_view text);
std::vector<Port> inputs_of(const schema::Net& net);

// This maps each layer to the number of values in each of its tensors.
using StoredSizes = std::map<std::string, Shape>;
StoredSizes scan_caffemodel(std::string_view bytes, std::int64_t& subnormals);

}  // namespace infermeter::caffe_format
