#pragma once

#include <array>
#include <string>
#include <string_view>

#include "networks/builder.hpp"
#include "networks/nb201_space.hpp"

namespace infermeter::networks::nb201 {

struct DataSet {
  std::string_view prefix;  // The names of its networks start with this.
  std::string_view title;
  int resolution;
  int classes;
};

constexpr auto data_sets =
    std::to_array<DataSet>({{"nb201", "CIFAR-10", 32, 10},
                            {"nb201-cifar100", "CIFAR-100", 32, 100},
                            {"nb201-imagenet16", "ImageNet16-120", 16, 120}});

// Builds the benchmark's "infer.tiny" network, with the logits as its one output.
Blueprint network(std::string name, const DataSet& data_set, const Cell& cell);

}  // namespace infermeter::networks::nb201
