#include "measure/usb_watch.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "sensors/usb/coral.hpp"

namespace infermeter {
namespace {

constexpr int watched_later_calls = 21;
constexpr std::array usb_figures{&UsbInference::send_us,         &UsbInference::compute_us,
                                 &UsbInference::receive_us,      &UsbInference::instruction_bytes,
                                 &UsbInference::parameter_bytes, &UsbInference::input_bytes,
                                 &UsbInference::output_bytes};

// A model with several parts on the Edge TPU has as many inferences in each call.
std::vector<UsbInference> by_call(const usb::Capture& capture, int bus, std::size_t calls) {
  if (capture.dropped > 0) throw Failure("usbmon dropped {} events", capture.dropped);
  const auto [has_coral, inferences, incomplete] = usb::split_traffic(capture.events);
  if (!has_coral) throw Failure("usbmon{} saw no Coral; `lsusb` gives its bus", bus);
  const auto is_another = [&first = inferences](const usb::CoralInference& each) {
    return each.bus != first[0].bus || each.address != first[0].address;
  };
  if (std::ranges::any_of(inferences, is_another))
    throw Failure("usbmon{} saw several Corals at work", bus);
  if (incomplete > 0 || inferences.empty() || inferences.size() % calls != 0) {
    throw Failure("usbmon{} saw {} whole inferences in {} calls", bus, inferences.size(), calls);
  }
  std::vector<UsbInference> sums(calls);
  for (std::size_t i = 0; i < inferences.size(); ++i) {
    UsbInference& sum = sums[i / (inferences.size() / calls)];
    for (const auto figure : usb_figures) sum.*figure += inferences[i].split.*figure;
    sum.overlapped |= inferences[i].split.overlapped;
  }
  return sums;
}

}  // namespace

bool watches_usb(const Subject& subject, const Method& method) {
  return method.usbmon && kind_of_device(subject.point.device).is_on_usb;
}

UsbTraffic watch_usb(Worker& worker, const Method& method) {
  const int bus = method.usbmon.value();
  usb::LiveCapture capture(bus);
  // The calls are made one by one, so that each has the timeout to itself.
  for (int call = 0; call <= watched_later_calls; ++call) worker.time_block({});
  std::vector<UsbInference> calls = by_call(capture.finish(), bus, watched_later_calls + 1);
  UsbTraffic traffic{.first = calls.front(), .later_calls = watched_later_calls};
  calls.erase(calls.begin());
  traffic.samples = calls;
  for (const auto figure : usb_figures) {
    std::ranges::sort(calls, {}, figure);
    traffic.later.*figure = calls[calls.size() / 2].*figure;
  }
  traffic.later.overlapped = std::ranges::any_of(calls, &UsbInference::overlapped);
  return traffic;
}

}  // namespace infermeter
