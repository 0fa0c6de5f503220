#pragma once

#include <string>
#include <vector>

#include "networks/random/random_networks.hpp"
#include "predict/network.hpp"
#include "record/record.hpp"

namespace infermeter::predict {

// A sample is what one visit to a random network saw.
struct Sample {
  // A kernel has one node that leads it. The others are fused with one before or after them.
  enum Role : char { leads = 'k', joins_earlier = '<', joins_later = '>' };

  std::string model;
  std::int64_t batch = 1;
  bool keeps_sizes_open = false;
  double median_ms = 0;
  double fastest_ms = 0;
  double speed_ratio = 0;  // This is the latency in units that the machine's speed leaves alone.
  bool is_by_reference = false;  // Those units are a reference network's, and not the probes'.
  double unit_ms = 0;            // One of them took this long during the visit.
  std::string roles;             // Each node has one.
  // Each leading node has the profiler's time for its kernels, and their number.
  std::vector<double> kernel_ms;
  std::vector<double> events;

  // These follow from the first three, and are not saved.
  Network network;
  networks::random::Bulk bulk;
  std::size_t family = 0;

  // Draws the network again, and sets those. Throws BadInput.
  void describe();
};
INFERMETER_DECLARE_JSON(Sample);

// Fills a described sample from the record of its visit. Throws Failure if that has no usable
// layers.
void take_times(Sample& sample, const Record& record);

}  // namespace infermeter::predict
