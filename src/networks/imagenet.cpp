#include "networks/imagenet.hpp"

#include <array>

#include <fmt/core.h>

namespace infermeter::networks {
namespace {

Features wide_stem(Builder& net) {
  return net.max_pool(net.conv_bn_relu(net.input(), 64, square(7, 2)), square(3, 2));
}

Features residual_unit(Builder& net, const Features& x, int width, int stride, bool bottleneck) {
  Features y = bottleneck ? net.conv_bn_relu(x, width) : x;
  y = net.conv_bn_relu(y, width, square(3, stride));
  y = bottleneck ? net.conv_bn(y, 4L * width, square(1)) : net.conv_bn(y, width, square(3));
  const bool reshapes = stride != 1 || y.channels != x.channels;
  return net.relu(net.add(y, reshapes ? net.conv_bn(x, y.channels, square(1, stride)) : x));
}

Features inverted_residual(Builder& net, const Features& x, int expansion, int width, int stride) {
  Features y = expansion == 1 ? x : net.relu6(net.conv_bn(x, x.channels * expansion, square(1)));
  y = net.relu6(net.conv_bn(y, y.channels, square(3, stride), y.channels));
  y = net.conv_bn(y, width, square(1));
  return stride == 1 && width == x.channels ? net.add(y, x) : y;
}

Features three_dense_layers(Builder& net, Features x, std::int64_t positions) {
  net.section("head");
  x = net.relu(net.dense(net.flatten(x, positions), 4096));
  return net.dense(net.relu(net.dense(x, 4096)), 1000);
}

}  // namespace

Blueprint resnet(int depth) {
  Builder net(fmt::format("resnet-{}", depth), 224);
  Features x = wide_stem(net);
  const auto units = depth == 18 ? std::array{2, 2, 2, 2} : std::array{3, 4, 6, 3};
  for (int stage = 0; stage < 4; ++stage) {
    for (int unit = 0; unit < units.at(stage); ++unit) {
      net.section(fmt::format("stage{}.{}", stage + 1, unit + 1));
      x = residual_unit(net, x, 64 << stage, stage > 0 && unit == 0 ? 2 : 1, depth == 50);
    }
  }
  net.classifier(x);
  return net.finish();
}

Blueprint vgg(int depth) {
  Builder net(fmt::format("vgg-{}", depth), 224);
  Features x = net.input();
  for (int stage = 0; stage < 5; ++stage) {
    net.section(fmt::format("stage{}", stage + 1));
    const int layers = stage < 2 ? 2 : depth == 16 ? 3 : 4;
    for (int i = 0; i < layers; ++i) x = net.conv_relu(x, std::min(64 << stage, 512), square(3));
    x = net.max_pool(x, unpadded(2, 2));
  }
  three_dense_layers(net, x, 7L * 7);
  return net.finish();
}

Blueprint densenet121() {
  Builder net("densenet-121", 224);
  const auto activate = [&](const Features& x) { return net.relu(net.batch_norm(x)); };
  Features x = wide_stem(net);
  int block = 0;
  for (const int layers : {6, 12, 24, 16}) {
    if (block++ > 0) {
      net.section(fmt::format("transition{}", block - 1));
      x = net.average_pool(net.conv(activate(x), x.channels / 2, square(1)), unpadded(2, 2));
    }
    for (int layer = 1; layer <= layers; ++layer) {
      net.section(fmt::format("block{}.{}", block, layer));
      const Features narrow = net.conv(activate(x), 128, square(1));
      x = net.concat({x, net.conv(activate(narrow), 32, square(3))});
    }
  }
  net.section("head");
  net.classifier(activate(x));
  return net.finish();
}

Blueprint mobilenet_v1() {
  Builder net("mobilenet", 224);
  Features x = net.conv_bn_relu(net.input(), 32, square(3, 2));
  int block = 0;
  for (const int width : {64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024}) {
    net.section(fmt::format("block{}", ++block));
    const int stride = block > 1 && width > x.channels ? 2 : 1;
    x = net.conv_bn_relu(net.conv_bn_relu(x, x.channels, square(3, stride), x.channels), width);
  }
  net.classifier(x);
  return net.finish();
}

Blueprint mobilenet_v2() {
  struct Group {
    int expansion, width, repeats, first_stride;
  };
  constexpr auto groups = std::to_array<Group>({{1, 16, 1, 1},
                                                {6, 24, 2, 2},
                                                {6, 32, 3, 2},
                                                {6, 64, 4, 2},
                                                {6, 96, 3, 1},
                                                {6, 160, 3, 2},
                                                {6, 320, 1, 1}});
  Builder net("mobilenet_v2", 224);
  Features x = net.relu6(net.conv_bn(net.input(), 32, square(3, 2)));
  int block = 0;
  for (const Group& group : groups) {
    for (int i = 0; i < group.repeats; ++i) {
      net.section(fmt::format("block{}", ++block));
      x = inverted_residual(net, x, group.expansion, group.width, i == 0 ? group.first_stride : 1);
    }
  }
  net.section("head");
  net.classifier(net.relu6(net.conv_bn(x, 1280, square(1))));
  return net.finish();
}

Blueprint squeezenet(int minor_version) {
  Builder net(fmt::format("squeezenet_v1.{}", minor_version), 224);
  const bool original = minor_version == 0;
  Features x = net.conv_relu(net.input(), original ? 96 : 64, unpadded(original ? 7 : 3, 2));
  using Stages = std::vector<std::vector<std::int64_t>>;
  int fire = 1;
  for (const auto& stage : original ? Stages{{16, 16, 32}, {32, 48, 48, 64}, {64}}
                                    : Stages{{16, 16}, {32, 32}, {48, 48, 64, 64}}) {
    x = net.max_pool(x, unpadded(3, 2), Rounding::up);
    for (const std::int64_t width : stage) {
      net.section(fmt::format("fire{}", ++fire));
      x = net.conv_relu(x, width);
      x = net.concat({net.conv_relu(x, 4 * width), net.conv_relu(x, 4 * width, square(3))});
    }
  }
  net.section("head");
  net.global_pool(net.conv_relu(x, 1000));
  return net.finish();
}

Blueprint alexnet() {
  Builder net("alexnet", 227, 1000, "data");
  const auto pool = [&](const Features& x) {
    return net.max_pool(x, unpadded(3, 2), Rounding::up);
  };
  net.section("features");
  Features x = pool(net.local_response_norm(net.conv_relu(net.input(), 96, unpadded(11, 4))));
  x = pool(net.local_response_norm(net.conv_relu(x, 256, square(5), 2)));
  x = net.conv_relu(net.conv_relu(x, 384, square(3)), 384, square(3), 2);
  x = pool(net.conv_relu(x, 256, square(3), 2));
  net.softmax(three_dense_layers(net, x, 6L * 6));
  return net.finish("prob");
}

}  // namespace infermeter::networks
