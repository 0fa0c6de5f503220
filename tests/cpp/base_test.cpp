#include <sys/socket.h>

#include <array>
#include <cmath>
#include <csignal>
#include <thread>

#include <rapidcheck.h>

#include "base/digest.hpp"
#include "base/system/channel.hpp"
#include "base/system/child_process.hpp"
#include "base/tensors/elements.hpp"
#include "base/tensors/input_plan.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

TEST(Units, ParseAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration(" 1.5 S"), 1500ms);
  EXPECT_EQ(parse_duration("2m"), 120s);
  EXPECT_EQ(parse_duration("3"), 3s);
  for (const char* bad : {"", "s", "0s", "-1s", "3 parsecs", "1e99s", "nan", "inf"}) {
    EXPECT_THROW(parse_duration(bad), BadInput) << bad;
  }
  EXPECT_EQ(parse_fraction("2 %"), 0.02);
  EXPECT_EQ(parse_fraction("0.02"), 0.02);
  EXPECT_THAT(error_of([] { parse_fraction("5"); }), HasSubstr("write 5%"));
  for (const char* bad : {"", "%", "-1%", "nan", "inf%"})
    EXPECT_THROW(parse_fraction(bad), BadInput) << bad;
}

TEST(Units, FormatWithThreeDigits) {
  EXPECT_EQ(format_ms(0.00123), "1.23 µs");
  EXPECT_EQ(format_ms(0.9996), "1.00 ms");
  EXPECT_EQ(format_ms(9.996), "10.0 ms");
  EXPECT_EQ(format_ms(61'000), "61.0 s");
  EXPECT_EQ(format_bytes(12), "12 B");
  EXPECT_EQ(format_count(11'689'512), "11.7 M");
}

TEST(Text, SuggestsOnlyNearNames) {
  EXPECT_THAT(suggestion("resnet18", {"resnet-18", "resnet-50"}), HasSubstr("'resnet-18'"));
  EXPECT_EQ(suggestion("bert", {"resnet-18"}), "");
  EXPECT_EQ(one_line("a\x1b[2J\nb"), "a [2J b");
}

TEST(Shapes, SurviveFormattingAndSaturate) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint32_t>& sizes) {
    const Shape shape(sizes.begin(), sizes.end());
    RC_ASSERT(parse_shape(format_shape(shape)) == shape);
    RC_ASSERT(byte_size(DType::float64, shape) >= element_count(shape));
    RC_ASSERT(element_count(shape) >= 0);
  }));
  EXPECT_EQ(byte_size(DType::int4, {5}), 3);
  for (const char* bad : {"", "1x", "1xx2", "-1x3", "1.5"})
    EXPECT_THROW(parse_shape(bad), BadInput) << bad;
}

TEST(Elements, EveryHalfFloatSurvivesReadingAndWriting) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const std::string bytes{static_cast<char>(bits), static_cast<char>(bits >> 8)};
      const Number value = element_at(dtype, bytes, 0);
      ASSERT_EQ(all_finite(dtype, bytes), std::isfinite(value)) << bits;
      std::string written(2, '\0');
      set_element(dtype, written, 0, value);
      ASSERT_TRUE(written == bytes || std::isnan(value)) << bits;
    }
  }
  EXPECT_EQ(element_at(DType::float16, "\x55\x35", 0), 0.333251953125L);
  EXPECT_EQ(element_at(DType::bfloat16, "\x49\x40", 0), 3.140625L);
  EXPECT_EQ(highest_value(DType::float16), 65504);
}

TEST(Elements, CountsSubnormalsButNotZeros) {
  const std::array values{0.0F, -0.0F, 1e-40F, -1e-45F, 1.2e-38F};
  EXPECT_EQ(count_subnormals(DType::float32,
                             {reinterpret_cast<const char*>(values.data()), sizeof values}),
            2);
}

TEST(InputPlans, IntegersFillTheirRangeAndStayInIt) {
  const Tensor tensor = make_input({{{"x", DType::int8, {500}}}, Fill::integers, -3, 3});
  std::set<Number> seen;
  for (int i = 0; i < 500; ++i) seen.insert(element_at(DType::int8, tensor.bytes.view(), i));
  EXPECT_THAT(seen, ElementsAre(-3, -2, -1, 0, 1, 2, 3));
}

TEST(Digest, IsXxh3OfThePartsEndToEnd) {
  EXPECT_EQ(digest_of({}), "99aa06d3014798d86001c324468d497f");
  EXPECT_EQ(digest_of({"ab", "c"}), digest_of({"abc"}));
}

TEST(Channel, CarriesLargeMessagesAndTellsSilenceFromClosing) {
  std::array<int, 2> sockets{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
  Channel near{FileDescriptor(sockets[0])};
  {
    Channel far{FileDescriptor(sockets[1])};
    const std::string message(3'000'000, 'm');
    const std::jthread sender([&] { far.send(message); });
    EXPECT_EQ(near.receive(), message);
    EXPECT_THROW(near.receive(1ms), ChannelTimeout);
  }
  EXPECT_THROW(near.receive(), ChannelClosed);
  EXPECT_THROW(near.send("x"), ChannelClosed);
}

TEST(CrashProbe, OfAWholeStillNamesThePartThatCrashes) {
  const auto fatal = [] { std::raise(SIGKILL); };
  std::optional<std::string> first;
  std::optional<std::string> second;
  probe_as_a_whole([&] {
    first = probe_for_crash([] {});
    second = probe_for_crash(fatal);
    if (!second) fatal();
  });
  EXPECT_FALSE(first.has_value());
  EXPECT_TRUE(contains(second.value_or(""), "signal 9"));

  probe_as_a_whole([] {});
  EXPECT_TRUE(probe_for_crash(fatal).has_value());
}

}  // namespace
}  // namespace infermeter
