#include <algorithm>

#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "measure/usb_watch.hpp"
#include "passes/spec.hpp"
#include "sensors/usb/capture.hpp"

// The pass that splits a Coral's USB traffic into phases. It has a launch of its own, since
// capturing slows each transfer.
namespace infermeter::usb_pass {
namespace {

constexpr const char* name = "usb";

class UsbPass final : public Pass {
 public:
  // Opens the bus now, so that one that cannot be captured fails before any timing.
  explicit UsbPass(const PassContext& context) : Pass(context) {
    const auto is_watched = [&](const Subject& subject) { return watches_usb(subject, method_); };
    if (std::ranges::any_of(context.job.subjects, is_watched))
      usb::LiveCapture(*method_.usbmon).finish();
  }

  void run(Measurements all) override {
    for (Measurement& one : all) {
      if (!one.visit.error && watches_usb(one.subject, method_)) one.observe(name, watch(one));
    }
  }

 private:
  // A capture that misses anything is no error of the point's, and only leaves out these figures.
  Json watch(const Measurement& one) const try {
    const auto worker = open_worker(testbed_.launcher, one.subject.point, method_).process;
    const Loading loading(one.subject, method_, one.setup.threads);
    loading.load(*worker);
    return watch_usb(*worker, method_);
  } catch (const Failure& failure) {
    return {{"problem", one_line(failure.what())}};
  }
};

void summarise(const Json& observations, Record& record) {
  const Json& seen = observations.back();
  if (seen.contains("problem")) {
    const std::string& reason = record.missing[name] = seen["problem"].get<std::string>();
    warn(record.warnings, "no_usb_split", "The USB traffic has no figures: {}. Check --usbmon.",
         reason);
  } else {
    record.usb = seen.get<UsbTraffic>();
  }
}

void read_bus(Method& method, const std::string& text) {
  const std::int64_t bus = parse_integer(trimmed(text)).value_or(-1);
  if (bus < 0 || bus > 127) throw BadInput("'{}' is not a whole number from 0 to 127", text);
  method.usbmon = static_cast<int>(bus);
}

void settle(Method& method, const Row& devices) {
  const auto is_on_usb = [](const std::string& device) { return kind_of_device(device).is_on_usb; };
  if (method.usbmon && std::ranges::none_of(devices, is_on_usb))
    throw BadInput("--usbmon needs --device edgetpu");
}

}  // namespace

PassSpec spec() {
  return {
      .name = name,
      .position = 5,
      .options = {{"--usbmon", "BUS",
                   "Also split an Edge TPU's USB traffic into phases; 0 is any bus", "", read_bus}},
      .is_asked = [](const Method& method) { return method.usbmon.has_value(); },
      .settle = settle,
      .identity =
          [](const Subject& subject, const Method& method) {
            return watches_usb(subject, method) ? Json(name) : Json();
          },
      .activity = "capture USB traffic (--usbmon)",
      .start = start_pass<UsbPass>,
      .summarise = summarise};
}

}  // namespace infermeter::usb_pass
