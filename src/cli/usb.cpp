#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "report/export/exports.hpp"
#include "report/terminal.hpp"
#include "sensors/usb/coral.hpp"

namespace infermeter::cli {
namespace {

std::vector<Warning> doubts_of(const usb::Capture& capture, const usb::CoralTraffic& traffic) {
  std::vector<Warning> warnings;
  if (capture.cut_short) {
    warn(warnings, "cut_short",
         "The file cannot be read to its end ({}). What came before is used.", *capture.cut_short);
  }
  if (traffic.incomplete > 0) {
    warn(warnings, "incomplete", "Inferences of which the capture lacks a part are left out: {}.",
         traffic.incomplete);
  } else if (traffic.inferences.empty()) {
    warnings.push_back({"no_inference", "The Coral ran no inference during the capture."});
  }
  return warnings;
}

void print_inferences(const std::vector<usb::CoralInference>& inferences, bool json,
                      const std::vector<Warning>& warnings) {
  Json list = Json::array();
  std::vector<std::pair<Row, UsbInference>> rows;
  for (const auto& [bus, address, start_us, split] : inferences) {
    list.emplace_back(split).update({{"start_us", start_us}, {"bus", bus}, {"address", address}});
    rows.push_back({{fmt::format("{:.6f}", static_cast<double>(start_us) / 1e6),
                     fmt::format("{}.{}", bus, address)},
                    split});
  }
  if (json) {
    fmt::print("{}", json_document({{"inferences", list}, {"warnings", warnings}}));
  } else if (!rows.empty()) {
    fmt::print("{}", format_usb("", {"start s", "device"}, rows, Markup::plain));
  }
}

}  // namespace

Exit usb_command(const Arguments& arguments) {
  CommandLine line(
      "usb",
      "Split each inference in a capture of a Coral's USB traffic into send, compute and receive.",
      R"(  tcpdump -i usbmon2 -w coral.pcap
  infermeter usb coral.pcap)");
  Arguments files;
  bool json = false;
  line.positionals("CAPTURE", files, "A pcap or pcapng file of Linux's usbmon");
  declare_json(line, json);
  if (!line.parse(arguments)) return Exit::done;
  if (files.size() != 1) throw BadInput("usb takes one CAPTURE, not {}", files.size());

  const usb::Capture capture = usb::read_capture(files[0]);
  const usb::CoralTraffic traffic = usb::split_traffic(capture.events);
  if (!traffic.has_coral) {
    throw BadInput(
        "{} has no traffic of a Coral{}; `lsusb` gives its bus, by the id 18d1:9302 or 1a6e:089a",
        files[0], capture.cut_short ? " before it is cut short" : "");
  }
  const std::vector<Warning> warnings = doubts_of(capture, traffic);
  print_inferences(traffic.inferences, json, warnings);
  std::fflush(stdout);
  for (const Warning& warning : warnings)
    fmt::print(stderr, "warning: {}\n", one_line(warning.message));
  return Exit::done;
}

}  // namespace infermeter::cli
