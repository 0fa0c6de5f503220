#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensors/call_file.hpp"
#include "passes/spec.hpp"

// The pass that makes every call of a data set once, before any timing. It checks the outputs,
// compares twins, scores the labels, and finds what a new size costs.
namespace infermeter::data_set_pass {

constexpr const char* name = data_set_section;

struct Mistake {
  std::string sample;
  std::int64_t label = 0;
  std::int64_t predicted = 0;
  double margin = 0;  // The predicted class scored this much more than the label.

  INFERMETER_JSON_FIELDS(Mistake, sample, label, predicted, margin)
};

struct Accuracy {
  double top1 = 0;
  std::int64_t samples = 0;
  // These bound the accuracy on other samples of the same kind.
  double ci_low = 0;
  double ci_high = 1;
  std::string output;
  std::string labels_digest;
  std::vector<Mistake> worst_samples;

  INFERMETER_JSON_FIELDS(Accuracy, top1, samples, ci_low, ci_high, output, labels_digest,
                         worst_samples)
};

// Counts the samples whose highest score, or whose predicted class, is their label.
class Scorer {
 public:
  explicit Scorer(const Subject& subject);

  // Throws Failure if the output has no class for each sample.
  void add(const std::vector<Tensor>& outputs, const StoredCall& call);
  Accuracy result(std::vector<Warning>& warnings) const;

 private:
  std::size_t position_;
  std::optional<Quantisation> quantisation_;
  Accuracy accuracy_;
  std::int64_t right_ = 0;
  std::int64_t one_above_ = 0;
  std::int64_t one_below_ = 0;
};

struct SlowSample {
  std::string sample;
  double ms = 0;

  INFERMETER_JSON_FIELDS(SlowSample, sample, ms)
};

// The first call at each size but the one that the model was loaded with.
struct NewSizes {
  double median = 0;
  double max = 0;
  double steady = 0;  // The same calls took this long when they were made again.

  INFERMETER_JSON_FIELDS(NewSizes, median, max, steady)
};

struct DataSet {
  std::string digest;
  std::int64_t samples = 0;
  std::int64_t calls = 0;
  std::int64_t sizes = 0;
  std::optional<NewSizes> new_size_ms;
  std::vector<SlowSample> slowest;

  INFERMETER_JSON_FIELDS(DataSet, digest, samples, calls, sizes, new_size_ms, slowest)
};

struct Observation {
  DataSet set;
  std::optional<OutputCheck> output_check;
  std::optional<Similarity> similarity;
  std::optional<Accuracy> accuracy;

  INFERMETER_JSON_FIELDS(Observation, set, output_check, similarity, accuracy)
};

void summarise(const Json& observations, Record& record);
void estimate(Estimates& all, const Record& record, const Record* baseline);
void describe(std::vector<Row>& lines, const Record& record);
PassRow tabulate(const Record& record);

}  // namespace infermeter::data_set_pass
