#include "model/model.hpp"

#include <rapidcheck.h>

#include <boost/crc.hpp>

#include "base/random.hpp"
#include "base/tensors/elements.hpp"
#include "model/tensor_files/npy.hpp"
#include "model/tensor_files/tensor_file.hpp"
#include "networks/networks.hpp"
#include "networks/to_onnx.hpp"
#include "prepare/resolved_model.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

std::string npy(const std::string& header, std::string_view data) {
  return fmt::format("\x93NUMPY\x01{0}{1}{0}{2}{3}", '\0', static_cast<char>(header.size()), header,
                     data);
}

std::string small_model() {
  networks::Builder net("small", 8, 2);
  const networks::Features x = net.conv_bn_relu(net.input(), 2, networks::square(3, 2));
  net.classifier(net.concat({net.max_pool(x, networks::square(3)), net.relu6(x)}));
  return read_text(networks::serialise(net.finish(), 0).path());
}

ResolvedModel read_bytes(std::string_view bytes) {
  MemoryFile file;
  file.append(bytes);
  return resolve(*read_model(file.path()).model, {}, 1L << 40);
}

TEST(OnnxReader, CountsASmallNetwork) {
  const ResolvedModel model = read_bytes(small_model());
  EXPECT_EQ(model.graph.macs().value, 4 * 4 * 2 * 27 + 4 * 2);
  EXPECT_EQ(model.graph.parameters().value, 2 * 27 + 2 * 2 + 4 * 2 + 2);
}

TEST(OnnxReader, CallsEveryCutTruncated) {
  const std::string whole = small_model();
  for (std::size_t size = 1; size < whole.size(); ++size) {
    ASSERT_THAT(error_of([&] { read_bytes(whole.substr(0, size)); }), HasSubstr("truncated"))
        << size;
  }
}

TEST(OnnxReader, ReadsOrRefusesDamagedFiles) {
  const std::string whole = small_model();
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string damaged = whole;
    damaged[random.below(whole.size())] =
        static_cast<char>(trial % 2 == 0 ? random() : random.below(4));
    refused += error_of([&] { read_bytes(damaged); }) == "nothing was thrown" ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
  EXPECT_LT(refused, 470);
}

TEST(Npy, ReadsColumnMajorBigEndianData) {
  const Tensor tensor = parse_npy(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                                      {"\0\1\0\4\0\2\0\5\0\3\0\6", 12}));
  EXPECT_EQ(tensor.spec.shape, (Shape{2, 3}));
  for (int i = 0; i < 6; ++i) EXPECT_EQ(element_at(DType::int16, tensor.bytes.view(), i), i + 1);
}

TEST(Npy, GivesWholeTensorsOrRefuses) {
  EXPECT_TRUE(rc::check([] {
    std::string bytes =
        npy("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 2), }", std::string(16, 'a'));
    bytes[*rc::gen::inRange<std::size_t>(0, bytes.size())] =
        *rc::gen::elementOf(std::string("09U>(),'c\1"));
    bytes.resize(bytes.size() - *rc::gen::element(0, 0, 1, 30, 75));
    try {
      const Tensor tensor = parse_npy(bytes);
      RC_ASSERT(std::ssize(tensor.bytes.view()) == byte_size(tensor.spec.dtype, tensor.spec.shape));
    } catch (const BadInput&) {
      RC_SUCCEED("refused");
    }
  }));
}

TEST(Nb201, EveryIndexHasItsPublishedArchitecture) {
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

TEST(Nb201, AnArchitectureNamesItsIndex) {
  EXPECT_TRUE(rc::check([] {
    const std::string name =
        fmt::format("nb201-cifar100:{}", *rc::gen::resize(100, rc::gen::inRange(0, 15625)));
    RC_ASSERT(
        networks::expand_name("nb201-cifar100:" + networks::architecture_of(name).value()).at(0) ==
        name);
  }));
  for (const char* bad :
       {"nb201:", "nb201:15625", "nb201:-1", "nb201:5-2", "nb201:|none~0|", "nb201-mnist:1",
        "nb201:|none~1|+|none~0|none~1|+|none~0|none~1|none~2|"}) {
    EXPECT_THROW(networks::expand_name(bad), BadInput) << bad;
  }
}

}  // namespace
}  // namespace infermeter
