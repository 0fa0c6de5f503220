#include "networks/nb201_network.hpp"

#include <fmt/core.h>

namespace infermeter::networks::nb201 {
namespace {

constexpr int stem_channels = 16;
constexpr int cells_per_stage = 5;

Features relu_conv_bn(Builder& net, const Features& x, std::int64_t channels, Window window) {
  return net.conv_bn(net.relu(x), channels, window);
}

Features apply(Builder& net, Op op, const Features& x) {
  // The benchmark runs an edge of "none" too, and prunes nothing.
  if (op == Op::none) return net.times_zero(x);
  if (op == Op::skip_connect) return x;
  if (op == Op::avg_pool_3x3) return net.average_pool(x, square(3));
  return relu_conv_bn(net, x, x.channels, square(op == Op::nor_conv_1x1 ? 1 : 3));
}

Features search_cell(Builder& net, const Cell& cell, const Features& input) {
  std::vector<Features> nodes{input};
  for (const auto* op = cell.begin(); op != cell.end();) {
    Features sum = apply(net, *op++, nodes[0]);
    for (std::size_t from = 1; from < nodes.size(); ++from) {
      sum = net.add(sum, apply(net, *op++, nodes[from]));
    }
    nodes.push_back(sum);
  }
  return nodes.back();
}

Features reduction(Builder& net, const Features& x) {
  const std::int64_t channels = 2 * x.channels;
  const Features main =
      relu_conv_bn(net, relu_conv_bn(net, x, channels, square(3, 2)), channels, square(3));
  return net.add(main, net.conv(net.average_pool(x, unpadded(2, 2)), channels, square(1)));
}

}  // namespace

Blueprint network(std::string name, const DataSet& data_set, const Cell& cell) {
  Builder net(std::move(name), data_set.resolution, data_set.classes);
  Features x = net.conv_bn(net.input(), stem_channels, square(3));
  for (int stage = 1; stage <= 3; ++stage) {
    if (stage > 1) {
      net.section(fmt::format("reduction{}", stage - 1));
      x = reduction(net, x);
    }
    for (int i = 1; i <= cells_per_stage; ++i) {
      net.section(fmt::format("cell{}.{}", stage, i));
      x = search_cell(net, cell, x);
    }
  }
  net.section("head");
  net.classifier(net.relu(net.batch_norm(x)));
  return net.finish();
}

}  // namespace infermeter::networks::nb201
