#include "passes/layer_passes.hpp"

#include "base/text.hpp"
#include "passes/profile/kernels.hpp"
#include "passes/summary.hpp"
#include "passes/usb/usb.hpp"
#include "sensors/usb/capture.hpp"

namespace infermeter {

void require_usbmon(const Job& job) {
  const auto is_watched = [&](const Subject& subject) { return watches_usb(subject, job.method); };
  if (std::ranges::any_of(job.subjects, is_watched)) usb::LiveCapture(*job.method.usbmon).finish();
}

void add_layer_passes(Record& record, const Subject& subject, const Testbed& testbed,
                      const ProgressListener& on_progress) {
  if (record.status != Status::ok) return;
  const Duration start = testbed.clock.now();
  if (watches_usb(subject, record.method)) add_usb_traffic(record, subject, testbed);
  try {
    if (subject.is_profiled)
      profile_kernels(record, subject, testbed, record.method.budget, on_progress);
  } catch (const Failure& failure) {
    fail_pass(record, "layers", one_line(failure.what()));
  }
  record.elapsed_s += to_seconds(testbed.clock.now() - start);
}

// A layer was measured as a share of the clean latency, and stays that share.
void follow_latency(Record& record) {
  if (!record.layers || !record.unattributed_ms) return;
  const double factor = record.latency_ms.value().median /
                        (total_ms(*record.layers).value() + *record.unattributed_ms);
  *record.unattributed_ms *= factor;
  for (Layer& layer : *record.layers) {
    for (std::optional<double>* figure : {&layer.ms, &layer.ci_low, &layer.ci_high})
      figure->value() *= factor;
    if (layer.gmac_per_s) *layer.gmac_per_s /= factor;
  }
}

}  // namespace infermeter
