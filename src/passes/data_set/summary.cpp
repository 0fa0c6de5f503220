#include "base/lists.hpp"
#include "passes/data_set/data_set.hpp"
#include "passes/wording.hpp"

namespace infermeter::data_set_pass {
namespace {

// The check of the whole set replaces that of its first call, which has named the reference.
void replace_check(Record& record, OutputCheck check) {
  if (!record.output_check && check.passed != false) return;
  check.reference = record.output_check.value_or(OutputCheck{}).reference;
  if (check.passed == true)
    std::erase_if(record.warnings,
                  [](const Warning& each) { return each.code == "unchecked_outputs"; });
  if (check.passed == false) {
    record.status = Status::invalid;
    record.missing["latency_ms"] = "an output is wrong";
  }
  record.output_check = std::move(check);
}

std::string accuracy_span(const Accuracy& accuracy) {
  return span_of(accuracy.ci_low, accuracy.ci_high, format_score);
}

std::string mistakes_of(const Accuracy& accuracy) {
  return join(transformed(accuracy.worst_samples, [](const Mistake& each) {
    return fmt::format("{} ({} for {})", each.sample, each.predicted, each.label);
  }));
}

}  // namespace

void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  record.sections[name] = seen.set;
  if (seen.output_check) replace_check(record, *seen.output_check);
  if (seen.accuracy) record.sections[accuracy_section] = *seen.accuracy;
  if (!seen.similarity) return;
  record.similarity = seen.similarity;
  record.missing.erase("similarity");
}

// The timed calls may not reach every sample of a large set, and this pass has.
void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  const std::optional<DataSet> set = record.section<DataSet>(name);
  if (!set || set->slowest.empty()) return;
  const double ms = set->slowest[0].ms;
  all.push_back(
      Estimate{.needs_launches = false, .words = "over all samples, "}.of("max", ms, ms, ms));
}

void describe(std::vector<Row>& lines, const Record& record) {
  if (const auto set = record.section<DataSet>(name)) {
    lines.push_back(
        {"data", fmt::format("{} samples in {} calls{}", set->samples, set->calls,
                             set->sizes > 1 ? fmt::format(" of {} sizes", set->sizes) : "")});
    if (const auto& first = set->new_size_ms)
      lines.push_back(
          {"",
           fmt::format("the first call at a new size takes {} (at most {}), and the next {}",
                       format_ms(first->median), format_ms(first->max), format_ms(first->steady))});
    const auto with_time = [](const SlowSample& each) {
      return fmt::format("{} ({})", each.sample, format_ms(each.ms));
    };
    if (!set->slowest.empty())
      lines.push_back({"", "slowest: " + join(transformed(set->slowest, with_time))});
  }
  const auto accuracy = record.section<Accuracy>(accuracy_section);
  if (!accuracy) return;
  lines.push_back({"accuracy", fmt::format("{} top-1 of output {}   (on like samples, {})",
                                           format_score(accuracy->top1), accuracy->output,
                                           accuracy_span(*accuracy))});
  if (!accuracy->worst_samples.empty())
    lines.push_back({"", "worst mistakes: " + mistakes_of(*accuracy)});
}

PassRow tabulate(const Record& record) {
  const DataSet set = record.sections.at(name);
  const auto accuracy = record.section<Accuracy>(accuracy_section);
  const Similarity similarity = record.similarity.value_or(Similarity{});
  return {"On the data",
          {"samples", "accuracy", "same top-1", "at a new size", "least alike"},
          {std::to_string(set.samples), accuracy ? format_score(accuracy->top1) : "-",
           or_dash(similarity.top1_agreement, format_score),
           set.new_size_ms ? format_ms(set.new_size_ms->median) : "-",
           join(transformed(similarity.worst_samples, &SampleCosine::sample))}};
}

}  // namespace infermeter::data_set_pass
