#pragma once

#include <cstdint>

namespace infermeter {

// This generator is SplitMix64. One seed gives the same values on every machine and standard
// library, which <random>'s distributions do not promise.
class Random {
 public:
  using result_type = std::uint64_t;

  // Each `stream` of one seed is an unrelated sequence.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return mix(state_ += step); }
  void discard(std::uint64_t values) { state_ += values * step; }

  // Returns a value in (0, 1) that is never subnormal.
  float uniform() { return static_cast<float>(static_cast<int>((*this)() >> 40U) | 1) * 0x1p-24F; }
  // Returns a value in [0, bound). The modulo's bias is below 1e-9 for bounds up to 2^32.
  std::uint64_t below(std::uint64_t bound) { return (*this)() % bound; }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15U;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace infermeter
