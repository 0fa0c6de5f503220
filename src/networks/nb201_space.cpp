#include "networks/nb201_space.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::networks::nb201 {
namespace {

const Row op_names{"none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3"};

// Python seeds its Mersenne Twister from an array, even of one number, and std::mt19937(n) does
// not. As a seed sequence, this hands the engine the state that Python would have.
struct PythonSeed {
  using result_type = std::uint32_t;
  std::uint32_t key;

  template <typename Iterator>
  void generate(Iterator out, Iterator /*end*/) const {
    constexpr std::uint32_t size = std::mt19937::state_size;
    std::array<std::uint32_t, size> state{19650218};
    const auto spread_before = [&](std::uint32_t i) {
      return state[i - 1] ^ (state[i - 1] >> 30U);
    };
    for (std::uint32_t i = 1; i < size; ++i) state[i] = spread_before(i) * 1812433253U + i;
    std::uint32_t i = 1;
    for (std::uint32_t step = 0; step < 2 * size - 1; ++step) {
      state[i] = step < size ? (state[i] ^ (spread_before(i) * 1664525U)) + key
                             : (state[i] ^ (spread_before(i) * 1566083941U)) - i;
      if (++i == size) {
        state[0] = state[size - 1];
        i = 1;
      }
    }
    state[0] = 0x80000000U;
    std::ranges::copy(state, out);
  }
};

// The benchmark numbered its cells by Python's random.shuffle, with seed 88, of their base-5 codes.
const std::vector<int>& codes_by_index() {
  static const std::vector<int> codes = [] {
    PythonSeed seed{88};
    std::mt19937 twister(seed);
    std::vector<int> shuffled(architectures);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    for (unsigned last = architectures - 1; last > 0; --last) {
      auto chosen = std::mt19937::max();
      while (chosen > last) chosen = twister() >> (32 - std::bit_width(last + 1));
      std::swap(shuffled[last], shuffled[chosen]);
    }
    return shuffled;
  }();
  return codes;
}

}  // namespace

const std::string& name_of(Op op) { return op_names.at(static_cast<std::size_t>(op)); }

Cell cell_at(int index) {
  Cell cell{};
  int code = codes_by_index().at(index);
  for (auto edge = cell.rbegin(); edge != cell.rend(); ++edge, code /= 5) {
    *edge = static_cast<Op>(code % 5);
  }
  return cell;
}

int index_of(const Cell& cell) {
  int code = 0;
  for (const Op op : cell) code = code * 5 + static_cast<int>(op);
  return static_cast<int>(std::ranges::find(codes_by_index(), code) - codes_by_index().begin());
}

std::string format_cell(const Cell& cell) {
  const auto name = [&](int edge) { return name_of(cell.at(edge)); };
  return fmt::format("|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|", name(0), name(1), name(2), name(3),
                     name(4), name(5));
}

Cell parse_cell(std::string_view text) {
  std::string compact = lower_case(text);
  std::erase(compact, ' ');
  Cell cell{};
  std::size_t edges = 0;
  for (const std::string& part : split(compact, '|')) {
    if (part.empty() || part == "+" || edges == cell.size()) continue;
    const std::string name = part.substr(0, part.find('~'));
    const auto op = std::ranges::find(op_names, name);
    if (op == op_names.end()) {
      throw BadInput("NAS-Bench-201 has no operation '{}'{}; it has {}", name,
                     suggestion(name, op_names), join(op_names));
    }
    cell.at(edges++) = static_cast<Op>(op - op_names.begin());
  }
  if (format_cell(cell) != compact) {
    throw BadInput("'{}' is not an architecture like '{}'", text, format_cell(cell_at(0)));
  }
  return cell;
}

}  // namespace infermeter::networks::nb201
