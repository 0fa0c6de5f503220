#include "worker/probes.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

namespace infermeter {
namespace {

// Wider vectors would lower the clock of some Intel cores, and so change the model's figure.
using Vector = float __attribute__((vector_size(16)));

struct alignas(64) CacheLine {
  std::array<Vector, 4> vectors;
};

// They are small, so that they push little of the model out of the caches.
struct Buffers {
  std::array<Vector, 256> factors;
  std::array<CacheLine, 1024> lines;
};

// The compiler must bring the value into a register, and take memory as changed.
void keep(float value) { asm volatile("" : : "r"(value) : "memory"); }

// Each step waits for the one before, so the core has room to spare for another thread.
void chain(const Buffers& /*unused*/) {
  std::uint64_t value = 3;
  for (int step = 0; step < 3000; ++step) {
    value = value * value + 1;
    asm volatile("" : "+r"(value));
  }
}

// These are the loads, multiplies and adds of a matrix product, all within the first cache.
void multiply(const Buffers& buffers) {
  constexpr std::size_t width = 8;
  std::array<Vector, width> sums{};
  for (int repeat = 0; repeat < 200; ++repeat) {
    for (std::size_t i = 0; i < buffers.factors.size(); i += width) {
      const Vector weight = buffers.lines[i / width].vectors[0];
#pragma GCC unroll 8
      for (std::size_t j = 0; j < width; ++j) sums[j] += buffers.factors[i + j] * weight;
    }
  }
#pragma GCC unroll 8
  for (std::size_t j = 0; j < width; ++j) keep(sums[j][0] + sums[j][1] + sums[j][2] + sums[j][3]);
}

// Each read of an evicted line goes to main memory, whatever the model has left in the caches.
void evict(const Buffers& buffers) {
#ifdef __x86_64__
  static const bool has_clflushopt = [] {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(7, 0, words.data(), &words[1], &words[2], &words[3]);
    return (words[1] & bit_CLFLUSHOPT) != 0;
  }();
  for (const CacheLine& line : buffers.lines) {
    if (has_clflushopt)
      asm volatile("clflushopt %0" : : "m"(line));
    else
      asm volatile("clflush %0" : : "m"(line));
  }
  asm volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
  for (const CacheLine& line : buffers.lines) asm volatile("dc civac, %0" : : "r"(&line));
  asm volatile("dsb ish" : : : "memory");
#endif
}

void read(const Buffers& buffers) {
  for (const CacheLine& line : buffers.lines) keep(line.vectors[0][0]);
}

}  // namespace

// Each loop runs twice and the faster counts, since the first finds the caches as the model left
// them, and either may be interrupted.
Probes make_probes(Clock& clock) {
  const auto buffers = std::make_shared<Buffers>();
  buffers->factors.fill(Vector{} + 1);
  for (CacheLine& line : buffers->lines) line.vectors.fill(Vector{} + 1);
  return [&clock, buffers] {
    const auto time = [&](void (*loop)(const Buffers&)) {
      const Duration start = clock.now();
      loop(*buffers);
      return std::max(clock.now() - start, Duration(1));
    };
    ProbeTimes times{std::min(time(chain), time(chain)), std::min(time(multiply), time(multiply)),
                     Duration::max()};
    for (int pass = 0; pass < 2; ++pass) {
      evict(*buffers);
      times.memory = std::min(times.memory, time(read));
    }
    return times;
  };
}

}  // namespace infermeter
