#pragma once

#include <optional>
#include <string>

#include "networks/random/draft.hpp"

// A predictor learns a device from these networks, whose kernels are like those of real ones.
namespace infermeter::networks::random {

constexpr std::size_t families = 8;
constexpr std::size_t families_for_images = 6;  // They come first.

// A name reads like "random:mobile:17".
struct Name {
  std::size_t family = 0;
  std::uint64_t seed = 0;

  std::string text() const;
};

// Returns nothing for other text, and throws BadInput for a wrong name that starts like one.
std::optional<Name> parse_name(const std::string& text);

RandomNetwork draw(const Name& name);

}  // namespace infermeter::networks::random
