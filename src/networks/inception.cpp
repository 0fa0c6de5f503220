#include <fmt/core.h>

#include "networks/imagenet.hpp"

namespace infermeter::networks {
namespace {

struct Layer {
  std::int64_t channels;
  Window window;
};

constexpr Window halving = unpadded(3, 2);

class InceptionV3 {
 public:
  Blueprint build() {
    Features x = chain(net_.input(), {{32, halving}, {32, unpadded(3)}, {64, square(3)}});
    x = net_.max_pool(chain(net_.max_pool(x, halving), {{80}, {192, unpadded(3)}}), halving);
    for (const int pooled : {32, 64, 64}) x = module_a(begin_module(x), pooled);
    x = module_b(begin_module(x));
    for (const int width : {128, 160, 160, 192}) x = module_c(begin_module(x), width);
    x = module_d(begin_module(x));
    for (int i = 0; i < 2; ++i) x = module_e(begin_module(x));
    net_.classifier(x);
    return net_.finish();
  }

 private:
  static constexpr Window row7{1, 7};
  static constexpr Window column7{7, 1};

  Features begin_module(const Features& x) {
    net_.section(fmt::format("mixed{}", ++modules_));
    return x;
  }

  Features chain(Features x, std::initializer_list<Layer> layers) {
    for (const Layer& layer : layers) x = net_.conv_bn_relu(x, layer.channels, layer.window);
    return x;
  }

  Features pooled_branch(const Features& x, int channels) {
    return net_.conv_bn_relu(net_.average_pool(x, square(3), Padding::counted), channels);
  }

  Features fork(const Features& x) {
    return net_.concat({chain(x, {{384, {1, 3}}}), chain(x, {{384, {3, 1}}})});
  }

  Features module_a(const Features& x, int pooled) {
    return net_.concat({chain(x, {{64}}), chain(x, {{48}, {64, square(5)}}),
                        chain(x, {{64}, {96, square(3)}, {96, square(3)}}),
                        pooled_branch(x, pooled)});
  }

  Features module_b(const Features& x) {
    return net_.concat({chain(x, {{384, halving}}),
                        chain(x, {{64}, {96, square(3)}, {96, halving}}),
                        net_.max_pool(x, halving)});
  }

  Features module_c(const Features& x, int c) {
    return net_.concat({chain(x, {{192}}), chain(x, {{c}, {c, row7}, {192, column7}}),
                        chain(x, {{c}, {c, column7}, {c, row7}, {c, column7}, {192, row7}}),
                        pooled_branch(x, 192)});
  }

  Features module_d(const Features& x) {
    return net_.concat({chain(x, {{192}, {320, halving}}),
                        chain(x, {{192}, {192, row7}, {192, column7}, {192, halving}}),
                        net_.max_pool(x, halving)});
  }

  Features module_e(const Features& x) {
    return net_.concat({chain(x, {{320}}), fork(chain(x, {{384}})),
                        fork(chain(x, {{448}, {384, square(3)}})), pooled_branch(x, 192)});
  }

  Builder net_{"inception_v3", 299};
  int modules_ = 0;
};

struct GoogLeNetModule {
  const char* name;
  int direct, before_3x3, after_3x3, before_5x5, after_5x5, pooled;
};

Features googlenet_stage(Builder& net, Features x, std::initializer_list<GoogLeNetModule> modules) {
  x = net.max_pool(x, halving, Rounding::up);
  for (const GoogLeNetModule& widths : modules) {
    net.section(fmt::format("inception_{}", widths.name));
    x = net.concat({net.conv_relu(x, widths.direct),
                    net.conv_relu(net.conv_relu(x, widths.before_3x3), widths.after_3x3, square(3)),
                    net.conv_relu(net.conv_relu(x, widths.before_5x5), widths.after_5x5, square(5)),
                    net.conv_relu(net.max_pool(x, square(3)), widths.pooled)});
  }
  return x;
}

}  // namespace

Blueprint inception_v3() { return InceptionV3().build(); }

Blueprint googlenet() {
  Builder net("googlenet", 224, 1000, "data");
  Features x = net.max_pool(net.conv_relu(net.input(), 64, square(7, 2)), halving, Rounding::up);
  x = net.conv_relu(net.conv_relu(net.local_response_norm(x), 64), 192, square(3));
  x = googlenet_stage(net, net.local_response_norm(x),
                      {{"3a", 64, 96, 128, 16, 32, 32}, {"3b", 128, 128, 192, 32, 96, 64}});
  x = googlenet_stage(net, x,
                      {{"4a", 192, 96, 208, 16, 48, 64},
                       {"4b", 160, 112, 224, 24, 64, 64},
                       {"4c", 128, 128, 256, 24, 64, 64},
                       {"4d", 112, 144, 288, 32, 64, 64},
                       {"4e", 256, 160, 320, 32, 128, 128}});
  x = googlenet_stage(net, x,
                      {{"5a", 256, 160, 320, 32, 128, 128}, {"5b", 384, 192, 384, 48, 128, 128}});
  net.section("head");
  net.softmax(net.dense(net.flatten(net.average_pool(x, unpadded(7))), 1000));
  return net.finish("prob");
}

}  // namespace infermeter::networks
