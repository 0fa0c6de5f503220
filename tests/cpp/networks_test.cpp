#include "networks/networks.hpp"

#include <gtest/gtest.h>

#include <boost/crc.hpp>

#include "base/error.hpp"

namespace infermeter {
namespace {

TEST(NasBench201, EveryIndexHasItsPublishedArchitecture) {
  std::string table = "index,arch_str\n";
  for (const std::string& name : networks::expand_name("nb201:all")) {
    table += fmt::format("{},{}\n", name.substr(name.find(':') + 1),
                         networks::architecture_of(name).value());
  }
  boost::crc_32_type checksum;
  checksum.process_bytes(table.data(), table.size());
  // That of the table that HW-NAS-Bench's configuration files give.
  EXPECT_EQ(checksum.checksum(), 0xB6F26C90);
}

}  // namespace
}  // namespace infermeter
