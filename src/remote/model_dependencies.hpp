#pragma once

#include <set>
#include <string>
#include <string_view>

namespace infermeter::remote {

// What an ONNX model would make a runtime open or run besides itself.
struct ModelDependencies {
  std::set<std::string> external_data;  // Locations, as written.
  bool has_compiled_code = false;       // An EPContext node: an engine, or the path of one.
};

// It reads protobuf's encoding itself, since a device has no model reader. Any other file has none.
ModelDependencies dependencies_of(std::string_view model);

}  // namespace infermeter::remote
