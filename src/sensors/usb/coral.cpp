#include "sensors/usb/coral.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace infermeter::usb {
namespace {

// In the Coral's usual mode, each payload follows a header on endpoint 1. In its other modes the
// payloads have endpoints 1 to 3 of their own, in the order of these tags.
enum Tag { instructions, input, parameters };
constexpr int outputs_endpoint = 0x81;
constexpr int events_endpoint = 0x82;

std::int64_t number_at(const std::string& bytes, std::size_t at, std::size_t size) {
  std::int64_t number = 0;
  for (std::size_t i = size; i-- > 0;)
    number = number * 256 + static_cast<unsigned char>(bytes[at + i]);
  return number;
}

bool is_sent(const Event& event) {
  return event.is_bulk && event.endpoint < 0x80 && event.step == Event::Step::submitted;
}

bool is_received(const Event& event, int endpoint) {
  return event.is_bulk && event.endpoint == endpoint && event.step == Event::Step::completed &&
         event.length > 0;
}

// A header has a length, a tag, and three zeros.
bool is_header(const Event& event) {
  return is_sent(event) && event.endpoint == 1 && event.length == 8 && event.start.size() == 8 &&
         number_at(event.start, 4, 4) <= parameters && number_at(event.start, 0, 4) > 0;
}

bool is_coral(const std::vector<Event>& events) {
  std::optional<bool> by_descriptor;
  std::int64_t announced = 0;
  int framed = 0;
  for (const Event& event : events) {
    if (!event.is_bulk && event.start.size() == 18 && event.start.starts_with("\x12\x01")) {
      // These are the vendor and product, after the firmware is loaded and before.
      const std::int64_t identity = number_at(event.start, 8, 4);
      by_descriptor = by_descriptor == true || identity == 0x930218d1 || identity == 0x089a1a6e;
    }
    if (!is_sent(event)) continue;
    if (event.length == announced) ++framed;
    announced = is_header(event) ? number_at(event.start, 0, 4) : -1;
  }
  return by_descriptor.value_or(framed >= 2);
}

// Follows one device's transfers.
class Splitter {
 public:
  Splitter(const std::vector<Event>& events, CoralTraffic& traffic)
      : traffic_(traffic),
        has_headers_(std::ranges::none_of(
            events, [](const Event& event) { return is_sent(event) && event.endpoint > 1; })),
        reports_ends_(std::ranges::any_of(
            events, [](const Event& event) { return is_received(event, events_endpoint); })) {
    for (const Event& event : events) follow(event);
    close();
  }

 private:
  struct Open {
    CoralInference inference;
    std::int64_t unannounced = 0;  // This payload's header came before the capture.
    std::int64_t owed = 0;         // This much of the last header's payload is still to come.
    int tag = instructions;
    int in_flight = 0;
    std::int64_t sent_us = 0;
    std::optional<std::int64_t> first_output_us;
    std::int64_t last_output_us = 0;
    bool has_instructions_after_parameters = false;
    bool has_uploaded_weights = false;
    int ends = 0;
    bool failed = false;
  };

  void follow(const Event& event) {
    if (is_sent(event)) return send(event);
    if (!open_ || !event.is_bulk) return;
    UsbInference& split = open_->inference.split;
    if (event.endpoint < 0x80 && open_->in_flight > 0) {
      --open_->in_flight;
      open_->sent_us = event.time_us;
      open_->failed |= event.status != 0;
    } else if (is_received(event, outputs_endpoint)) {
      split.output_bytes += event.length;
      if (!open_->first_output_us) open_->first_output_us = event.time_us;
      open_->last_output_us = event.time_us;
    } else if (is_received(event, events_endpoint)) {
      // The event that ends the upload of the weights may come after the input has been submitted.
      const bool ends_upload = split.parameter_bytes > 0 && !open_->first_output_us &&
                               !open_->has_uploaded_weights &&
                               (split.input_bytes == 0 || open_->has_instructions_after_parameters);
      open_->has_uploaded_weights |= ends_upload;
      if (!ends_upload) ++open_->ends;
    }
  }

  // A large model's instructions go on after its output has begun, so output alone is no end.
  bool is_over() const { return open_->first_output_us && (!reports_ends_ || open_->ends > 0); }

  void send(const Event& event) {
    if (open_ && open_->owed == 0 && is_over()) close();
    if (!open_) open_ = Open{{event.bus, event.address, event.time_us}};
    ++open_->in_flight;
    if (!has_headers_) return count(event.endpoint - 1, event.length);
    if (open_->owed > 0) {
      open_->failed |= event.length > open_->owed;
      open_->owed -= std::min(event.length, open_->owed);
      count(open_->tag, event.length);
    } else if (is_header(event)) {
      open_->owed = number_at(event.start, 0, 4);
      open_->tag = static_cast<int>(number_at(event.start, 4, 1));
    } else {
      open_->unannounced += event.length;
    }
  }

  void count(int tag, std::int64_t bytes) {
    UsbInference& split = open_->inference.split;
    open_->failed |= tag != instructions && split.instruction_bytes == 0;  // It began earlier.
    open_->has_instructions_after_parameters |= tag == instructions && split.parameter_bytes > 0;
    (tag == instructions ? split.instruction_bytes
     : tag == input      ? split.input_bytes
                         : split.parameter_bytes) += bytes;
  }

  void close() {
    if (!open_) return;
    Open open = std::exchange(open_, std::nullopt).value();
    UsbInference& split = open.inference.split;
    if (!open.first_output_us || (reports_ends_ && open.ends != 1) || open.failed ||
        open.owed > 0 || open.in_flight > 0 || open.unannounced > 0 ||
        split.instruction_bytes == 0) {
      ++traffic_.incomplete;
      return;
    }
    split.send_us = open.sent_us - open.inference.start_us;
    split.overlapped = *open.first_output_us < open.sent_us;
    const std::int64_t computed_us = std::max(*open.first_output_us, open.sent_us);
    split.compute_us = computed_us - open.sent_us;
    split.receive_us = std::max<std::int64_t>(open.last_output_us - computed_us, 0);
    traffic_.inferences.push_back(open.inference);
  }

  CoralTraffic& traffic_;
  bool has_headers_;
  bool reports_ends_;
  std::optional<Open> open_;
};

}  // namespace

CoralTraffic split_traffic(const std::vector<Event>& events) {
  std::map<std::pair<int, int>, std::vector<Event>> by_device;
  for (const Event& event : events) by_device[{event.bus, event.address}].push_back(event);
  CoralTraffic traffic;
  for (const auto& [device, own] : by_device) {
    if (!is_coral(own)) continue;
    traffic.has_coral = true;
    const Splitter splitter(own, traffic);
  }
  for (CoralInference& inference : traffic.inferences) inference.start_us -= events[0].time_us;
  std::ranges::sort(traffic.inferences, {}, &CoralInference::start_us);
  return traffic;
}

}  // namespace infermeter::usb
