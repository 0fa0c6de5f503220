#include "sensors/usb/capture.hpp"

#include <pcap/pcap.h>
#include <pcap/usb.h>
#include <poll.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/system/shared_library.hpp"

namespace infermeter::usb {
namespace {

// libpcap is loaded only when it is needed, so that a board need not have it.
const SharedLibrary& pcap_library() {
  static const SharedLibrary library = SharedLibrary::first_of(
      {"libpcap.so.0.8", "libpcap.so.1"}, "USB captures need it: apt install libpcap0.8", true);
  static const SharedLibrary as_if_linked("");
  return as_if_linked;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a function's name.
#define PCAP(name) pcap_library().function<decltype(name)>(#name)

using Handle = std::unique_ptr<pcap, void (*)(pcap*)>;
using Reason = std::array<char, PCAP_ERRBUF_SIZE>;

// This is enough for a device's descriptor, and for the Coral's headers and events.
constexpr std::size_t kept_bytes = 18;

std::optional<Event> event_of(std::string_view packet, std::size_t header_size) {
  if (packet.size() < header_size) return std::nullopt;
  pcap_usb_header header{};
  std::memcpy(&header, packet.data(), sizeof header);
  if (header.transfer_type != URB_BULK && header.transfer_type != URB_CONTROL) return std::nullopt;
  constexpr std::int64_t latest_s = std::int64_t{1} << 40;
  if (header.ts_sec < 0 || header.ts_sec > latest_s) return std::nullopt;
  return Event{
      .step = header.event_type == URB_SUBMIT ? Event::Step::submitted : Event::Step::completed,
      .is_bulk = header.transfer_type == URB_BULK,
      .bus = header.bus_id,
      .address = header.device_address,
      .endpoint = header.endpoint_number,
      .time_us = header.ts_sec * 1'000'000 + header.ts_usec,
      .status = header.status,
      .length = header.urb_len,
      .start = std::string(packet.substr(header_size, kept_bytes))};
}

// Takes packets until there are no more for now. Returns false if reading failed.
bool take_packets(pcap* handle, std::vector<Event>& events) {
  const std::size_t header_size = PCAP(pcap_datalink)(handle) == DLT_USB_LINUX
                                      ? sizeof(pcap_usb_header)
                                      : sizeof(pcap_usb_header_mmapped);
  pcap_pkthdr* packet = nullptr;
  const u_char* bytes = nullptr;
  int status = 0;
  while ((status = PCAP(pcap_next_ex)(handle, &packet, &bytes)) == 1) {
    if (auto event = event_of({reinterpret_cast<const char*>(bytes), packet->caplen}, header_size))
      events.push_back(std::move(*event));
  }
  return status != PCAP_ERROR;
}

Handle open_bus(int bus) {
  const std::string name = fmt::format("usbmon{}", bus);
  Reason reason{};
  Handle handle(PCAP(pcap_create)(name.c_str(), reason.data()), PCAP(pcap_close));
  if (handle && PCAP(pcap_activate)(handle.get()) >= 0 &&
      PCAP(pcap_setnonblock)(handle.get(), 1, reason.data()) == 0)
    return handle;
  throw Failure(
      "cannot capture {0}: {1}; it takes `modprobe usbmon`, and the right to read /dev/{0}", name,
      handle && reason[0] == 0 ? PCAP(pcap_geterr)(handle.get()) : reason.data());
}

}  // namespace

Capture read_capture(const std::filesystem::path& file) {
  const MappedFile readable(file);
  Reason reason{};
  const Handle handle(PCAP(pcap_open_offline)(absolute(file).c_str(), reason.data()),
                      PCAP(pcap_close));
  if (!handle) {
    throw BadInput("{} is not a pcap or pcapng capture: {}", file.string(),
                   readable.bytes().empty() ? "it is empty" : reason.data());
  }
  if (const int link = PCAP(pcap_datalink)(handle.get());
      link != DLT_USB_LINUX && link != DLT_USB_LINUX_MMAPPED) {
    throw BadInput("{} is a capture of {}, not of Linux's usbmon", file.string(),
                   PCAP(pcap_datalink_val_to_description_or_dlt)(link));
  }
  Capture capture;
  if (!take_packets(handle.get(), capture.events))
    capture.cut_short = PCAP(pcap_geterr)(handle.get());
  return capture;
}

// The kernel's buffer holds only a few large transfers, so it is emptied all the time.
LiveCapture::LiveCapture(int bus) : handle_(open_bus(bus)) {
  reading_ = std::async(std::launch::async, [this] {
    Capture capture;
    for (bool last = false; !last;) {
      last = ending_;
      pollfd ready{PCAP(pcap_get_selectable_fd)(handle_.get()), POLLIN, 0};
      poll(&ready, 1, last ? 0 : 5);
      if (!take_packets(handle_.get(), capture.events))
        throw Failure("capturing USB failed: {}", PCAP(pcap_geterr)(handle_.get()));
    }
    pcap_stat counts{};
    if (PCAP(pcap_stats)(handle_.get(), &counts) == 0) capture.dropped = counts.ps_drop;
    return capture;
  });
}

Capture LiveCapture::finish() {
  ending_ = true;
  return reading_.get();
}

}  // namespace infermeter::usb
