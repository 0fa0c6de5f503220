#include "networks/random/random_networks.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "networks/random/families.hpp"

namespace infermeter::networks::random {
namespace {

const Row family_names{"plain", "residual", "mobile",      "branched",
                       "cell",  "detector", "transformer", "audio"};
constexpr std::array<Family*, families> drawers{
    plain_network, residual_network, mobile_network, branched_network,
    cell_network,  dense_prediction, transformer,    audio_network};

}  // namespace

std::string Name::text() const {
  return fmt::format("random:{}:{}", family_names.at(family), seed);
}

std::optional<Name> parse_name(const std::string& text) {
  if (!text.starts_with("random:")) return std::nullopt;
  const Row parts = split(text, ':');
  const auto family = std::ranges::find(family_names, parts[1]);
  const std::int64_t seed = parse_integer(parts.back()).value_or(-1);
  if (parts.size() != 3 || family == family_names.end() || seed < 0)
    throw BadInput("'{}' is not like random:mobile:17; the families are {}", text,
                   join(family_names));
  return Name{static_cast<std::size_t>(family - family_names.begin()),
              static_cast<std::uint64_t>(seed)};
}

RandomNetwork draw(const Name& name) {
  Draft draft(name.text(), name.seed * families + name.family);
  return draft.finish(drawers.at(name.family)(draft));
}

}  // namespace infermeter::networks::random
