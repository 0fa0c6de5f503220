#include "measure/outputs/agreement.hpp"

#include <cmath>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/tensors/input_plan.hpp"
#include "base/tensors/quantisation.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

Tensor tensor(const std::vector<double>& values, DType dtype = DType::float32,
              const char* name = "y") {
  std::string bytes(byte_size(dtype, {std::ssize(values)}), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) set_element(dtype, bytes, i, values[i]);
  return {{name, dtype, {std::ssize(values)}}, Blob(bytes)};
}

OutputCheck check(const Tensor& output, const Tensor& reference,
                  const std::string& precision = "fp32",
                  std::optional<Quantisation> quantisation = {}) {
  return check_against({output}, {reference}, {{.quantisation = quantisation}},
                       tolerance_for(precision));
}

TEST(OutputCheck, DividesTheLargestDifferenceByTheLargestReferenceValue) {
  const OutputCheck result = check(tensor({1, -8, 0.25}), tensor({1, -8, 0}), "fp16");
  EXPECT_EQ(result.max_relative_error, 1.0 / 32);
  EXPECT_EQ(result.passed, true);
  EXPECT_EQ(check(tensor({1, -8, 0.25}), tensor({1, -8, 0})).passed, false);
}

TEST(OutputCheck, CatchesOneZeroedOutputAmongGoodOnesAtEveryPrecision) {
  const Tensor large = tensor({1000, 2000});
  for (const char* precision : {"fp32", "tf32", "fp16", "bf16", "int8", "mixed"}) {
    const OutputCheck result =
        check_against({large, tensor({0, 0}, DType::float32, "small"), large},
                      {large, tensor({1e-6, 2e-6}), large}, {}, tolerance_for(precision));
    EXPECT_EQ(result.passed, false);
    EXPECT_EQ(result.max_relative_error, 1);
    EXPECT_THAT(result.reason.value(), HasSubstr("'small'"));
  }
}

TEST(OutputCheck, ProvesNothingWithAReferenceOfZeros) {
  EXPECT_EQ(check(tensor({0, 0}), tensor({0, 0})).passed, std::nullopt);
  EXPECT_EQ(check(tensor({0, 1}), tensor({0, 0})).passed, false);
}

TEST(OutputCheck, AllowsForTheTailOfASigmoid) {
  EXPECT_EQ(check(tensor({2.01e-5}), tensor({2e-5})).passed, true);
  EXPECT_EQ(check(tensor({2.01e-3}), tensor({2e-3})).passed, false);
}

TEST(OutputCheck, AcceptsOnlyThoseInfinitiesThatTheReferenceHas) {
  EXPECT_EQ(check(tensor({1, -HUGE_VAL}), tensor({1, -HUGE_VAL})).passed, true);
  EXPECT_EQ(check(tensor({2, -HUGE_VAL}), tensor({1, -HUGE_VAL})).passed, false);
  for (const double odd : {HUGE_VAL, std::nan("")}) {
    EXPECT_EQ(check(tensor({1, odd}), tensor({1, 2})).passed, false);
    EXPECT_EQ(check(tensor({1, 2}), tensor({1, odd})).passed, false);
    EXPECT_EQ(check(tensor({1, odd}), tensor({1, 2})).max_relative_error, std::nullopt);
    EXPECT_EQ(check_alone({tensor({odd})}, "no reference").passed, false);
  }
  EXPECT_EQ(check(tensor({std::nan("")}), tensor({std::nan("")})).passed, false);
  EXPECT_EQ(check_alone({tensor({1})}, "no reference").passed, std::nullopt);
}

TEST(OutputCheck, CountsQuantisedOutputsInStepsFromTheirZeroPoint) {
  const Quantisation grid{0.5, -128};
  const auto stored = [](double value) { return tensor({value, -128}, DType::int8); };
  const OutputCheck near = check(stored(-121), stored(-123), "int8", grid);
  EXPECT_EQ(near.outputs.at(0).steps, 2);
  EXPECT_EQ(near.max_relative_error, 0.4);
  EXPECT_EQ(near.passed, true);
  EXPECT_EQ(check(stored(-118), stored(-123), "int8", grid).passed, false);
  // A small output that is lost altogether is not within rounding.
  EXPECT_EQ(check(stored(-128), stored(-126), "int8", grid).passed, false);
}

TEST(OutputCheck, CountsLabelsThatDiffer) {
  std::vector<double> labels(100, 999);
  const Tensor reference = tensor(labels, DType::int64);
  labels[0] = 998;
  EXPECT_EQ(check(tensor(labels, DType::int64), reference).max_relative_error, 0.01);
  EXPECT_EQ(check(tensor(labels, DType::int64), reference).passed, false);
  EXPECT_EQ(check(tensor(labels, DType::int64), reference, "fp16").passed, true);
}

TEST(OutputCheck, RefusesAnotherShapeOrNumberOfOutputs) {
  EXPECT_THAT(check(tensor({1}), tensor({1, 1})).reason.value(), HasSubstr("shape"));
  EXPECT_EQ(check_against({}, {tensor({1})}, {}, {}).passed, false);
}

RC_GTEST_PROP(Quantisation, GivesAFloatTwinTheSameRealValues,
              (std::uint64_t seed, std::int8_t zero_point)) {
  const Quantisation grid{std::ldexp(*rc::gen::inRange(1, 1000), -12), zero_point};
  InputPlan plan{.tensor = {{"x", DType::int8, {64}}},
                 .fill = Fill::integers,
                 .low = -128,
                 .high = 127,
                 .seed = seed,
                 .quantisation = grid};
  const Tensor steps = make_input(plan);
  plan.steps_of = grid;
  RC_ASSERT(make_input(plan).bytes.view() == steps.bytes.view());
  plan.tensor.spec.dtype = DType::float64;
  plan.quantisation.reset();
  const Tensor real = make_input(plan);
  RC_ASSERT(real.bytes.view() == real_values(steps, grid).bytes.view());
  RC_ASSERT(quantised(real, DType::int8, grid).bytes.view() == steps.bytes.view());
}

}  // namespace
}  // namespace infermeter
