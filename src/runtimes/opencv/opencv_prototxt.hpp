#pragma once

#include <map>
#include <string>
#include <string_view>

namespace infermeter::opencv {

// The prototxt is adapted for OpenCV. Two things would stop it otherwise:
// - It names a convolution after its blob, and every other layer after itself.
// - Built on the system's protobuf, it parses no field of a fork, even for a layer that it has.
struct Prototxt {
  std::string text;
  // OpenCV renames layers that share a name, so this maps each name to that of its last layer.
  std::map<std::string, std::string> layer_names;
};

// Throws Refusal, with the layer, the field and the line, for what OpenCV lacks or would ignore.
Prototxt adapt_prototxt(std::string_view text);

}  // namespace infermeter::opencv
