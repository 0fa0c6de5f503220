#include "base/digest.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace infermeter {
namespace {

XXH3_state_t* state_in(const std::shared_ptr<void>& state) {
  return static_cast<XXH3_state_t*>(state.get());
}

}  // namespace

Digester::Digester() : state_(XXH3_createState(), XXH3_freeState) {
  XXH3_128bits_reset(state_in(state_));
}

void Digester::add(std::string_view part) {
  XXH3_128bits_update(state_in(state_), part.data(), part.size());
}

std::string Digester::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_in(state_));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of(const std::vector<std::string_view>& parts) {
  Digester digester;
  for (const std::string_view part : parts) digester.add(part);
  return digester.digest();
}

}  // namespace infermeter
