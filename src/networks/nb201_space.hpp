#pragma once

#include <array>
#include <string>
#include <string_view>

// This header names the cells of NAS-Bench-201's search space, by index and by architecture string.
namespace infermeter::networks::nb201 {

constexpr int architectures = 15'625;

enum class Op { none, skip_connect, nor_conv_1x1, nor_conv_3x3, avg_pool_3x3 };

const std::string& name_of(Op op);

// A cell has the edges 0→1, 0→2, 1→2, 0→3, 1→3, 2→3.
using Cell = std::array<Op, 6>;

Cell cell_at(int index);
int index_of(const Cell& cell);

// Returns text like "|nor_conv_3x3~0|+|none~0|skip_connect~1|+|none~0|none~1|avg_pool_3x3~2|".
std::string format_cell(const Cell& cell);
Cell parse_cell(std::string_view text);  // Throws BadInput.

}  // namespace infermeter::networks::nb201
