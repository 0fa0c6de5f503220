#include "plan/identity.hpp"

#include "base/digest.hpp"
#include "engine/planned_sweep.hpp"
#include "networks/networks.hpp"
#include "networks/to_onnx.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

Subject pinned_subject() {
  return {.point = {.runtime = "onnxruntime", .options = {{"key", "value"}}, .seed = 7},
          .model = {.name = "net.onnx", .digest = "d1"},
          .loadable = {.precision = "fp32"},
          .inputs = {{.tensor = {{"x", DType::float32, {1, 8}}}}}};
}

std::string pinned_identity(const Method& method) {
  const Platform platform{
      .host = "host", .cpu = "cpu", .architecture = "x86_64", .affinity = {0, 1}};
  return identity_of(pinned_subject(), method, platform, {.runtime = RuntimeBuild{"1.0"}});
}

// Stored sweeps are found by these digests. If one changes, they all start again.
TEST(Identity, IsWhatStoresHold) {
  EXPECT_EQ(pinned_identity({}), "8bcef8ba8647e0d5734997c4bc6a967d");
  EXPECT_EQ(pinned_identity({.pace = std::chrono::milliseconds(10),
                             .pin_clocks = true,
                             .passes = {{"energy", true}, {"layers", true}}}),
            "5b42139074274c6e266c4365c6d43e01");
  EXPECT_EQ(key_in(nullptr, "identity", {.tags = {"nightly"}, .sizes = "open"}),
            "f6a0136df0f0bc77d3c3dd1026a63209");
}

TEST(Identity, OfEveryOptionalPartIsWhatStoresHold) {
  Subject subject = pinned_subject();
  subject.point.device = "edgetpu";
  const Method method{.no_output_check = true,
                      .output_tolerance = 0.5,
                      .sensor = "rapl",
                      .pace = std::chrono::nanoseconds(33'333'333),
                      .pin_clocks = true,
                      .usbmon = 2,
                      .passes = {{"energy", true}, {"layers", true}}};
  EXPECT_EQ(identity_of(subject, method, {.power_mode = "15W"}, {.device = Placement{"Coral"}}),
            "f685dd21bc1683d9b55a0e4fb2180373");
  EXPECT_EQ(key_in(nullptr, "identity",
                   {{"tag"}, {{"A", "1"}}, {{"cpu0", "900 MHz"}}, 1.5, "fixed", "decode", 2}),
            "fec8510eb64a907c3a196089a85f321b");
}

TEST(Identity, OfNarrowWeightsIsThatOfTheirStoredName) {
  const auto identity_at = [](const char* precision) {
    Subject subject = pinned_subject();
    subject.quantised = {precision};
    return identity_of(subject, {}, {}, {});
  };
  EXPECT_EQ(identity_at("4bit_weights+fp16"), identity_at("mixed+fp16"));
  EXPECT_NE(identity_at("4bit_weights+fp16"), identity_at("mixed"));
}

TEST(Identity, APointUnderItsBareIdentityResumesOnlyAsItWasMeasured) {
  const TemporaryFolder folder;
  Store store = Store::open_for_writing(folder.path() / "results.db");
  Record stored{.conditions = Conditions{.before = {.limits_mhz = {{"cpu0", 1500}}}},
                .tags = {"nightly"},
                .sweep = SweepState{.point = "bare"}};
  stored.runtime.name = "openvino";
  store.add({stored});
  const auto resumes = [&](const Circumstances& now) {
    return key_in(&store, "bare", now) == "bare";
  };
  EXPECT_TRUE(resumes({.tags = {"nightly"}}));
  EXPECT_TRUE(
      resumes({.tags = {"nightly"}, .clock_limits = {{"cpu0", "1500 MHz"}}, .sizes = "fixed"}));
  EXPECT_FALSE(resumes({}));
  EXPECT_FALSE(resumes({.tags = {"nightly"}, .variables = {{"ONEDNN_MAX_CPU_ISA", "AVX2"}}}));
  EXPECT_FALSE(resumes({.tags = {"nightly"}, .clock_limits = {{"cpu0", "900 MHz"}}}));
  EXPECT_FALSE(resumes({.tags = {"nightly"}, .sizes = "open"}));
  EXPECT_FALSE(resumes({.tags = {"nightly"}, .network_version = 2}));
}

TEST(Identity, TheNetworksVersionRisesWithTheirGraphs) {
  std::string digest;
  for (const char* name : {"nb201:0", "nb201:9", "nb201:15624", "squeezenet_v1.1"})
    digest = digest_of(
        {digest, MappedFile(networks::serialise(networks::blueprint_of(name), 0).path()).bytes()});
  EXPECT_EQ(std::pair(networks::version, digest),
            std::pair(1, std::string("7282cd991be6ded9eca45af934e46008")));
}

}  // namespace
}  // namespace infermeter
