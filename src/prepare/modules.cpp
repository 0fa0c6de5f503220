#include "prepare/modules.hpp"

#include "base/text.hpp"

namespace infermeter {
namespace {

// A number stays with the name of the list that it counts in, as in "layer.0".
Row parts_of_dotted(const std::string& name) {
  Row parts;
  for (const std::string& part : split(name, '.')) {
    if (!parts.empty() && parse_integer(part))
      parts.back() += "." + part;
    else
      parts.push_back(part);
  }
  return parts;
}

// The last part of a name is the node's or the tensor's own. TFLite joins the names of what it
// fuses with semicolons, and the operator's own comes last.
std::optional<std::string> module_in(const std::string& names) {
  const std::string name = split(names, ';').back();
  Row parts = contains(name, "/") ? split(name, '/') : parts_of_dotted(name);
  std::erase(parts, "");
  if (parts.size() < 2) return std::nullopt;
  parts.pop_back();
  return join(parts, "/");
}

}  // namespace

std::optional<std::string> module_of(const Flow& flow, std::size_t node) {
  const Operator& self = flow[node];
  if (!self.scopes.empty()) return join(parts_of_dotted(self.scopes.back()), "/");
  if (auto named = module_in(self.name)) return named;
  // A name that starts with a slash lies in the root module, which has no name.
  if (self.name.starts_with('/')) return std::nullopt;
  for (const Flow::Source& source : flow.sources(node)) {
    if (source.is_data || !flow.is_product(node)) continue;
    if (auto of_weights = module_in(source.tensor)) return of_weights;
  }
  return std::nullopt;
}

}  // namespace infermeter
