// What every backend must do, on each device of each install that this machine has. Each runs in a
// real worker, since the runtimes cannot share a process.

#include <algorithm>

#include "add_one_models.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "measure/loading.hpp"
#include "measure/survey.hpp"
#include "prepare/preparer.hpp"
#include "support.hpp"
#include "worker/generator.hpp"

namespace infermeter {
namespace {

struct Seat {
  RuntimeStatus runtime;
  std::string device;
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
void PrintTo(const Seat& seat, std::ostream* stream) {
  *stream << seat.runtime.library.value_or("");
}

const std::vector<Seat>& seats() {
  static const std::vector<Seat> all = [] {
    std::vector<Seat> found;
    for (const RuntimeStatus& runtime : survey_runtimes(launch_worker_process)) {
      for (const std::string& device : runtime.devices)
        found.push_back({runtime, split(device, ' ')[0]});
    }
    return found;
  }();
  return all;
}

class Conformance : public testing::TestWithParam<Seat> {
 protected:
  void prepare(int batch = 1) {
    const RuntimeStatus& runtime = GetParam().runtime;
    model = add_one_model(runtime.formats, batch);
    std::map<std::string, std::string> counts;
    if (has(runtime.formats, "gguf")) counts = {{"prompt", "4"}, {"generate", "3"}};
    subject = Preparer().prepare({.model = model.path(),
                                  .runtime = runtime.name,
                                  .runtime_path = runtime.library,
                                  .device = GetParam().device,
                                  .batch = batch,
                                  .options = options,
                                  .choices = counts},
                                 {.memory_bytes = 1'000'000});
    if (subject.error) throw Failure("{}", *subject.error);
  }

  // The steps before a point's first inference.
  EffectiveSettings load(int threads = 1) {
    const Loading loading(subject, method, threads);
    worker = launch_worker_process(method.timeout);
    build = worker->open({subject.point.runtime, subject.point.runtime_path});
    if (subject.point.device != "cpu") placement = worker->identify(loading.settings());
    worker->compile(loading.settings(), method.compile_timeout);
    return loading.load(*worker).settings;
  }

  static void expect_higher_tokens(const Tensor& prompts, const Tensor& logits) {
    ASSERT_THAT(logits.spec.shape, ElementsAre(prompts.spec.shape[0], add_one_vocabulary));
    constexpr std::size_t row = 4 * add_one_vocabulary;
    for (std::int64_t i = 0; i < prompts.spec.shape[0]; ++i) {
      const auto last = static_cast<int>(element_at(DType::int64, prompts.bytes.view(), 4 * i + 3));
      EXPECT_EQ(position_of_highest(DType::float32, logits.bytes.view().substr(i * row, row)),
                (last + 3) % add_one_vocabulary);
    }
  }

  void expect_input_plus_one() {
    const Tensor x = make_input(subject.inputs.at(0));
    const std::vector<Tensor> outputs = worker->outputs();
    ASSERT_EQ(outputs.size(), 1);
    const Tensor& y = outputs[0];
    if (subject.generation) return expect_higher_tokens(x, y);
    ASSERT_EQ(y.spec, (TensorSpec{subject.outputs[0].name,
                                  DType::float32,
                                  {x.spec.shape[0], elements_per_sample}}));
    for (std::int64_t i = 0; i < element_count(y.spec.shape); ++i) {
      EXPECT_NEAR(element_at(DType::float32, y.bytes.view(), i),
                  element_at(DType::float32, x.bytes.view(), i) + 1, 1e-6);
    }
  }

  const Method method{.allow_software_device = true};
  std::map<std::string, std::string> options;
  MemoryFile model;
  Subject subject;
  std::unique_ptr<WorkerClient> worker;
  RuntimeBuild build;
  Placement placement;
};

TEST_P(Conformance, DescribesItsLibraryAndItsDevice) {
  prepare();
  load();
  EXPECT_THAT(build.version, testing::ContainsRegex("^[0-9]+\\.[0-9]+"));
  EXPECT_EQ(build.library, GetParam().runtime.library);
  EXPECT_EQ(placement.device_name.has_value(), GetParam().device != "cpu");
  EXPECT_EQ(placement.software, has(GetParam().runtime.devices, GetParam().device + " (software)"));
}

TEST_P(Conformance, ComputesAtEachBatchSize) {
  for (const int batch : {1, 5}) {
    prepare(batch);
    const TensorSpec& input = subject.inputs.at(0).tensor.spec;
    EXPECT_EQ(input.shape, (subject.generation ? Shape{batch, 4} : Shape{batch, 3, 2, 2}));
    EXPECT_THAT(load().inputs, ElementsAre(input));
    worker->time_block({});
    expect_input_plus_one();
  }
}

TEST_P(Conformance, RunsAgainOnUnchangedInputsAndThenOnNewOnes) {
  prepare();
  load();
  for (const std::uint64_t seed : {1, 2}) {
    subject.inputs[0].seed = seed;
    worker->make_inputs({{subject.inputs[0]}});
    for (int i = 0; i < 3; ++i) {
      worker->time_block({});
      expect_input_plus_one();
    }
  }
}

TEST_P(Conformance, CopiesItsTensorsWithoutChangingThem) {
  prepare();
  load();
  worker->time_block({});
  const TensorReport report = worker->examine_tensors();
  EXPECT_EQ(report.input_bytes, subject.generation ? 8 * 4 : 4 * elements_per_sample);
  EXPECT_EQ(report.output_bytes,
            4 * (subject.generation ? add_one_vocabulary : elements_per_sample));
  EXPECT_GT(std::min(report.copy_in_ms, report.copy_out_ms), 0);
  worker->time_block({});
  expect_input_plus_one();
}

TEST_P(Conformance, ProfilesWithoutChangingTheResultOrNamesTheAlternative) {
  prepare();
  load();
  worker->unload();
  try {
    worker->load_profiled(Loading(subject, method, 1).settings(), true);
  } catch (const Failure& refusal) {
    EXPECT_NE(GetParam().device, "cpu");
    EXPECT_THAT(refusal.what(), HasSubstr("--isolated"));
    return;
  }
  worker->time_block({});
  worker->start_profile();
  worker->time_block({.min_calls = 3});
  expect_input_plus_one();
  const KernelProfile profile = worker->take_profile();
  EXPECT_THAT(profile.us, testing::AnyOf(testing::SizeIs(3), testing::SizeIs(1)));
  EXPECT_THAT(profile.us, testing::Each(testing::SizeIs(profile.kernels.size())));
}

// Loading fails if one is read back as anything but the request.
TEST_P(Conformance, ReadsBackItsSettings) {
  prepare();
  const bool on_cpu = GetParam().device == "cpu";
  for (const int threads : {1, 2}) {
    const EffectiveSettings actual = load(threads);
    if (on_cpu) {
      EXPECT_EQ(actual.threads, threads);
      EXPECT_EQ(actual.device, "cpu");
      // A generation makes its own inputs, and a program's memory plan may overwrite them.
      EXPECT_EQ(actual.run_moves_inputs, has({"gguf", "pte"}, subject.model.format));
      EXPECT_EQ(actual.run_moves_outputs, subject.generation.has_value());
    }
    // A compiled module does not show its types.
    if (on_cpu && !subject.compiled_with) {
      EXPECT_EQ(actual.precision, "fp32");
    }
  }
}

TEST_P(Conformance, RefusesADeviceThatItLacks) {
  prepare();
  subject.point.device = "npu:99";
  EXPECT_THAT(error_of<Failure>([&] { load(); }), HasSubstr("'npu:99' is not available"));
}

TEST_P(Conformance, RefusesOrDoubtsAnOptionThatItLacks) {
  options["no_such_option"] = "1";
  std::string complaints;
  complaints += error_of<Failure>([&] {
    prepare();
    for (const Warning& warning : load().warnings) complaints += warning.message;
  });
  EXPECT_THAT(complaints, HasSubstr("no_such_option"));
}

TEST_P(Conformance, RefusesADamagedModel) {
  prepare();
  MemoryFile damaged;
  damaged.append("not a model");
  subject.loadable.file.path = damaged.path();
  EXPECT_THAT(error_of<Failure>([&] { load(); }), HasSubstr("cannot load"));
}

TEST_P(Conformance, RefusesAShapeThatTheModelCannotTake) {
  prepare();
  if (subject.generation) {
    subject.generation->batch = subject.inputs[0].tensor.spec.shape[0] = 5000;
  } else {
    subject.inputs[0].tensor.spec.shape = {1, 3, 2, 3};
  }
  const std::string error = error_of<Failure>([&] {
    load();
    worker->time_block({});
  });
  EXPECT_THAT(error, testing::AnyOf(HasSubstr("cannot load"), HasSubstr("inference failed")));
}

std::string name_of(const testing::TestParamInfo<Seat>& instance) {
  std::string name =
      fmt::format("{}_{}_{}", instance.param.runtime.name, instance.param.device, instance.index);
  std::erase_if(name, [](char letter) { return letter == ':' || letter == '.'; });
  return name;
}

INSTANTIATE_TEST_SUITE_P(Runtimes, Conformance, testing::ValuesIn(seats()), name_of);

// A runtime or driver that failed to install must not shrink the suite unseen.
TEST(ConformanceSuite, CoversWhatIsExpectedOfThisMachine) {
  std::vector<std::string> covered;
  for (const Seat& seat : seats()) covered.push_back(seat.runtime.name + "=" + seat.device);
  EXPECT_THAT(covered,
              testing::IsSupersetOf(split(environment_variable("INFERMETER_EXPECTED"), ' ')));
}

}  // namespace
}  // namespace infermeter
