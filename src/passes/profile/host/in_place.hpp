#pragma once

#include "model/flow.hpp"
#include "prepare/preparer.hpp"
#include "record/record.hpp"

namespace infermeter {

// The host's part in timing one subject's layers in place.
class InPlace {
 public:
  // Asks the subject's device for a profile.
  InPlace(Subject& subject, Preparer& preparer, const Platform& target);

  // Makes layers of the record's kernels, if it has any.
  void finish(Record& record) const;

 private:
  Flow source_;
  std::optional<Flow> compiled_;  // What the runtime gets, if that has other operators.
};

}  // namespace infermeter
