#include <cmath>

#include <gtest/gtest.h>

#include "measure/outputs/padding.hpp"
#include "measure/outputs/similarity.hpp"
#include "measure/outputs/widening.hpp"
#include "prepare/twins.hpp"

namespace infermeter {
namespace {

Tensor shaped(const Shape& shape, const std::vector<double>& values, DType dtype = DType::float32,
              const char* name = "y") {
  std::string bytes(byte_size(dtype, shape), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) set_element(dtype, bytes, i, values[i]);
  return {{name, dtype, shape}, Blob(bytes)};
}

Similarity likeness(const Tensor& output, const Tensor& original, const Subject& subject = {}) {
  return similarity({{output}}, subject, {{original}}, {}).value();
}

// One character for each element: the number of its sample, or a dot at a padded position.
std::string layout_of(const Shape& shape, const std::vector<InputPlan>& inputs,
                      const OutputPlan& plan = {}) {
  const SampleLayout layout(shape, plan, 1, padding_masks(inputs));
  std::string text;
  for (std::int64_t i = 0; i < element_count(shape); ++i)
    text += layout.sample_at(i) ? std::to_string(*layout.sample_at(i)) : ".";
  return text;
}

InputPlan mask_named(const char* name, const std::vector<double>& values,
                     DType dtype = DType::int64) {
  return {shaped({2, 3}, values, dtype, name)};
}

TEST(Similarity, IsOfRealValues) {
  const Similarity found = likeness(shaped({2}, {16, 10}, DType::int8), shaped({2}, {3, 4}),
                                    {.outputs = {{.quantisation = Quantisation{0.5, 10}}}});
  EXPECT_DOUBLE_EQ(found.cosine, 0.6);
  EXPECT_DOUBLE_EQ(found.outputs.at(0).sqnr_db.value(), 10 * std::log10(25.0 / 16));
}

TEST(Similarity, OfARuinedOutputIsZero) {
  const Tensor one = shaped({1}, {1});
  for (const double ruin : {0.0, std::nan(""), HUGE_VAL})
    EXPECT_EQ(similarity({{one, shaped({1}, {ruin})}}, {}, {{one, one}}, {}).value().cosine, 0);
}

TEST(Similarity, DoesNotLetALargeSampleHideASmallOne) {
  const Similarity found =
      likeness(shaped({2, 2}, {1000, 0, 0, 1}), shaped({2, 2}, {1000, 0, 1, 0}), {.batch = 2});
  EXPECT_EQ(found.cosine, 0.5);
  EXPECT_EQ(found.worst_cosine, 0);
  EXPECT_EQ(found.top1_agreement, 0.5);
}

TEST(Similarity, TakesSamplesOfOneNumberTogether) {
  const Similarity found = likeness(shaped({2, 1}, {4, 3}), shaped({2, 1}, {3, 4}), {.batch = 2});
  EXPECT_DOUBLE_EQ(found.cosine, 0.96);
  EXPECT_EQ(found.top1_agreement, std::nullopt);
}

TEST(Padding, IsKnownInEachWayOfWritingIt) {
  const InputPlan tokens = mask_named("a", {5, 9, 0, 4, 0, 0});
  for (const InputPlan& mask :
       {mask_named("attention_mask", {1, 1, 0, 1, 0, 0}), mask_named("b", {1, 1, 0, 1, 0, 0}),
        mask_named("src_key_padding_mask", {0, 0, 1, 0, 1, 1}, DType::boolean),
        mask_named("padding_mask", {1, 1, 0, 1, 0, 0}),
        mask_named("mask", {0, 0, -1e4, 0, -HUGE_VAL, -1e4}, DType::float32),
        InputPlan{shaped({2}, {2, 1}, DType::int32, "lengths")}}) {
    EXPECT_EQ(layout_of({2, 3}, {tokens, mask}), "00.1..") << mask.tensor.spec.name;
  }
  EXPECT_EQ(layout_of({2, 3}, {tokens, mask_named("token_type_ids", {0, 0, 1, 0, 1, 1})}),
            "000000");
}

TEST(Padding, IsFoundAlongTheRightAxes) {
  const std::vector inputs{mask_named("attention_mask", {1, 1, 0, 0, 0, 1})};
  EXPECT_EQ(layout_of({3, 2}, inputs), "0.0..1");
  EXPECT_EQ(layout_of({6, 1}, inputs), "00...1");
  EXPECT_EQ(layout_of({2, 4}, inputs), "00001111");
  EXPECT_EQ(layout_of({2, 3, 3}, inputs), "000000.........111");
  EXPECT_EQ(layout_of({2, 3, 3}, inputs, {.position_axes = {{0, 1, 2}}}), "00.00............1");
  EXPECT_EQ(layout_of({2, 3}, inputs, {.position_axes = std::vector<std::size_t>{0}}), "000111");
}

TEST(Padding, OfADecodersNewTokensIsTheEndOfItsMask) {
  const InputPlan tokens{shaped({2, 2}, {7, 7, 7, 7}, DType::int64, "input_ids")};
  EXPECT_EQ(layout_of({2, 2}, {tokens, mask_named("attention_mask", {1, 1, 1, 0, 0, 1})}), "00.1");
}

TEST(Twins, ArePairedWithTheirOwnBaselines) {
  const auto subject = [](const char* digest, std::int64_t length, std::size_t baseline) {
    return Subject{.model = {.path = digest, .digest = digest},
                   .inputs = {{.tensor = {{"x", DType::float32, {length}}}, .fill = Fill::unit}},
                   .baseline = baseline};
  };
  std::vector subjects{subject("a", 4, 0), subject("a", 8, 0), subject("b", 4, 0),
                       subject("b", 8, 1)};
  subjects[1].inputs[0].seed = 7;
  pair_twins(subjects, false);
  EXPECT_FALSE(subjects[0].is_twin || subjects[1].is_twin);
  EXPECT_TRUE(subjects[2].is_twin && subjects[3].is_twin);
  EXPECT_EQ(subjects[2].inputs[0].seed, 0);
  EXPECT_EQ(subjects[3].inputs[0].seed, 7);
}

TEST(Widening, CountsOnlyQuantisedOperatorsThatHaveAFloatKernel) {
  const Kernel fused{.op = "QAttention", .precision = "int8"};
  const Kernel integer{.op = "QGemm", .precision = "int8"};
  const Kernel floating{.op = "FullyConnected", .precision = "fp32"};
  using Counts = std::map<std::string, int>;
  EXPECT_EQ(widened_operators({{"MatMul", 3}}, {fused}), Counts{});
  EXPECT_EQ(widened_operators({{"MatMul", 1}}, {integer, floating}), Counts{});
  EXPECT_EQ(widened_operators({{"MatMul", 3}}, {integer, floating, floating, floating}),
            (Counts{{"MatMul", 2}}));
}

}  // namespace
}  // namespace infermeter
