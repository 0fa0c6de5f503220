// Preloaded, it makes libpcap's live capture follow the file "usbmon", which the stand-in
// libedgetpu writes. Bus 1 is quiet, bus 3 drops events, and bus 9 may not be read.
#include <pcap/pcap.h>
#include <pcap/usb.h>

#include <array>
#include <fstream>
#include <string>

namespace {

struct Bus {
  std::string name;
  std::streamoff read_until = 0;
  std::array<char, sizeof(pcap_usb_header_mmapped) + 8> packet{};
  pcap_pkthdr header{.caplen = sizeof packet};
};

Bus& bus() {
  static Bus state;
  return state;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libpcap's have no names.
#pragma GCC visibility push(default)

pcap_t* pcap_create(const char* name, char* /*reason*/) {
  bus() = {name, std::ifstream("usbmon", std::ios::ate).tellg()};
  return pcap_open_dead(DLT_USB_LINUX_MMAPPED, 262144);
}

int pcap_activate(pcap_t* /*handle*/) {
  return bus().name == "usbmon9" ? PCAP_ERROR_PERM_DENIED : 0;
}
int pcap_setnonblock(pcap_t* /*handle*/, int /*on*/, char* /*reason*/) { return 0; }
int pcap_get_selectable_fd(pcap_t* /*handle*/) { return -1; }

int pcap_next_ex(pcap_t* /*handle*/, pcap_pkthdr** header, const u_char** bytes) {
  std::ifstream file("usbmon");
  if (bus().name == "usbmon1" ||
      !file.seekg(bus().read_until).read(bus().packet.data(), bus().packet.size()))
    return 0;
  bus().read_until = file.tellg();
  *header = &bus().header;
  *bytes = reinterpret_cast<const u_char*>(bus().packet.data());
  return 1;
}

int pcap_stats(pcap_t* /*handle*/, pcap_stat* counts) {
  counts->ps_drop = bus().name == "usbmon3" ? 7 : 0;
  return 0;
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
