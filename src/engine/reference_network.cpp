#include "engine/reference_network.hpp"

#include "runtimes/catalogue.hpp"

namespace infermeter {

std::optional<Point> reference_network_for(const Point& point) {
  const RuntimeDeclaration* runtime = default_runtime_for("onnx");
  if (point.target != "local" || point.device != "cpu" || runtime == nullptr) return std::nullopt;
  // It takes a millisecond or two on a desktop core, mostly in convolutions. Smaller networks are
  // more easily disturbed than those that they would correct.
  return Point{.model = "nb201:9", .runtime = runtime->name};
}

}  // namespace infermeter
