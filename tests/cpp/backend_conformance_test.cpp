// What every backend must do, checked on the real runtime of each module that is built.

#include <filesystem>

#include "base/elements.hpp"
#include "base/input_plan.hpp"
#include "networks/to_onnx.hpp"
#include "runtimes/catalogue.hpp"
#include "runtimes/module_loader.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

constexpr int elements_per_sample = 3 * 2 * 2;

// y = flatten(x) + 1, with an open batch. A runtime that reads no ONNX needs it in its own format.
MemoryFile add_one_model() {
  return networks::serialise({.name = "add-one",
                              .input = "x",
                              .resolution = 2,
                              .classes = elements_per_sample,
                              .nodes = {{"Flatten", "flat", {"x"}}, {"Add", "y", {"flat", "one"}}},
                              .weights = {{"one", {elements_per_sample}, 1, 0}}},
                             0);
}

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  static TensorSpec spec(std::int64_t batch) { return {"x", DType::float32, {batch, 3, 2, 2}}; }
  static Tensor input(std::int64_t batch, std::uint64_t seed) {
    return make_input({.tensor = {spec(batch)}, .fill = Fill::unit, .seed = seed});
  }

  std::unique_ptr<Session> load(std::int64_t batch = 1) {
    return backend->load(settings, {spec(batch)});
  }

  static void expect_input_plus_one(Session& session, const Tensor& x) {
    const std::vector<Tensor> outputs = session.outputs();
    ASSERT_EQ(outputs.size(), 1);
    const Tensor& y = outputs[0];
    ASSERT_EQ(y.spec, (TensorSpec{"y", DType::float32, {x.spec.shape[0], elements_per_sample}}));
    for (std::int64_t i = 0; i < element_count(y.spec.shape); ++i) {
      EXPECT_NEAR(element_at(DType::float32, y.bytes.view(), i),
                  element_at(DType::float32, x.bytes.view(), i) + 1, 1e-6);
    }
  }

  std::unique_ptr<Backend> backend = open_backend(GetParam(), std::nullopt);
  MemoryFile model = add_one_model();
  RequestedSettings settings{model.path(), "fp32", "cpu", "fp32", 1};
};

TEST_P(Conformance, DescribesTheLibraryThatItLoaded) {
  const RuntimeBuild build = backend->describe();
  EXPECT_THAT(build.version, testing::ContainsRegex("^[0-9]+\\.[0-9]+"));
  EXPECT_EQ(build.library, choose_install(runtime_named(GetParam()), std::nullopt));
  EXPECT_THAT(build.devices, testing::Contains("cpu"));
}

TEST_P(Conformance, ComputesAtEachBatchSize) {
  for (const std::int64_t batch : {1, 5}) {
    const auto session = load(batch);
    EXPECT_THAT(session->settings().inputs, ElementsAre(spec(batch)));
    session->copy_in({input(batch, 1)});
    session->run();
    expect_input_plus_one(*session, input(batch, 1));
  }
}

TEST_P(Conformance, RunsAgainOnUnchangedInputsAndThenOnNewOnes) {
  const auto session = load();
  for (const std::uint64_t seed : {1, 2}) {
    session->copy_in({input(1, seed)});
    for (int i = 0; i < 3; ++i) {
      session->run();
      session->copy_out();
      expect_input_plus_one(*session, input(1, seed));
    }
  }
}

TEST_P(Conformance, ReadsBackItsSettings) {
  for (const int threads : {1, 3}) {
    settings.threads = threads;
    const EffectiveSettings actual = load()->settings();
    EXPECT_EQ(actual.threads, threads);
    EXPECT_EQ(actual.device, "cpu");
    EXPECT_EQ(actual.precision, "fp32");
  }
}

TEST_P(Conformance, RefusesADeviceThatItLacks) {
  settings.device = "npu:99";
  EXPECT_THAT(error_of<Failure>([&] { load(); }), HasSubstr("npu:99"));
}

TEST_P(Conformance, RefusesAnOptionThatItLacks) {
  settings.options["no_such_option"] = "1";
  EXPECT_THAT(error_of<Failure>([&] { load(); }), HasSubstr("no_such_option"));
}

TEST_P(Conformance, RefusesADamagedModel) {
  MemoryFile damaged;
  damaged.append("not a model");
  settings.model_path = damaged.path();
  EXPECT_THROW(load(), Failure);
}

TEST_P(Conformance, RefusesAShapeThatTheModelCannotTake) {
  const TensorSpec wrong{"x", DType::float32, {1, 3, 2, 3}};
  const auto attempt = [&] {
    const auto session = backend->load(settings, {wrong});
    session->copy_in({make_input({.tensor = {wrong}, .fill = Fill::unit})});
    session->run();
  };
  EXPECT_THROW(attempt(), Failure);
}

std::vector<std::string> runtime_names() {
  std::vector<std::string> names;
  for (const RuntimeDeclaration& runtime : declared_runtimes()) names.push_back(runtime.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Runtimes, Conformance, testing::ValuesIn(runtime_names()),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace infermeter
