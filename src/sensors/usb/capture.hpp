#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct pcap;

// This reads Linux's usbmon through libpcap.
namespace infermeter::usb {

struct Event {
  enum class Step { submitted, completed } step = Step::submitted;
  bool is_bulk = true;  // Otherwise it is a control transfer. No other kind is kept.
  int bus = 0;
  int address = 0;
  int endpoint = 0;  // Endpoints from 0x80 on send towards the host.
  std::int64_t time_us = 0;
  int status = 0;
  std::int64_t length = 0;  // This is the transfer's length. A capture may hold less.
  std::string start;        // These are the first bytes of its data.
};

struct Capture {
  std::vector<Event> events;
  std::optional<std::string> cut_short;  // It says why the file's end cannot be read.
  std::int64_t dropped = 0;
};

// Reads a pcap or pcapng file. Throws BadInput.
Capture read_capture(const std::filesystem::path& file);

// Captures on a thread of its own from its start until `finish`. Both throw Failure.
class LiveCapture {
 public:
  // Bus 0 stands for all.
  explicit LiveCapture(int bus);
  LiveCapture(const LiveCapture&) = delete;
  LiveCapture& operator=(const LiveCapture&) = delete;
  ~LiveCapture() { ending_ = true; }

  Capture finish();

 private:
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  std::atomic<bool> ending_ = false;
  std::future<Capture> reading_;
};

}  // namespace infermeter::usb
