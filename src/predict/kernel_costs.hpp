#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "predict/network.hpp"
#include "predict/prediction.hpp"

namespace infermeter::predict {

// What was learned of one kind of kernel.
struct KindCosts {
  stats::Terms prices;  // They are in milliseconds.
  stats::Terms largest;
  double largest_window = 1;
  double error = 0;  // This is the mean relative error of its kernels that were held out.
};

// What a runtime fuses on one device, and what its kernels cost there.
struct KernelCosts {
  std::map<std::string, KindCosts> kinds;
  std::array<stats::Terms, Kind::groups> prices_of_groups;  // A kind that was never seen has these.
  // These two give log-odds: that a node leads a kernel, and else that it joins a later one.
  Forest leads;
  Forest joins_later;
  std::array<Forest, Kind::groups> factors;  // Each gives the logarithm of a time over its price.
  double call_ms = 0;                        // A call takes this long outside its kernels.
  double smallest_batch = 1;
  double largest_batch = 1;
  double usual_error = 0;  // This is the mean of the networks' errors by kind.

  // Throws BadInput unless these can be evaluated safely.
  void validate() const;

  double price_of(const Node& node) const;
  // Returns the mean error of a network's kinds, each weighed by its price.
  double error_by_kind(const Network& network) const;
};
INFERMETER_DECLARE_JSON(KernelCosts);

// An estimator remembers the nodes that it has seen, which repeat throughout a search space.
// Several threads may use one.
class KernelEstimator {
 public:
  // What the forests say of one node.
  struct Outlook {
    double leads = 0;  // This is a probability.
    bool joins_later = false;
    double factor = 1;
  };

  // The costs must outlive it.
  explicit KernelEstimator(const KernelCosts& costs);

  Outlook outlook_for(const Node& node) const;
  Estimate estimate(const Network& network) const;

 private:
  struct Memory;

  const KernelCosts& costs_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace infermeter::predict
