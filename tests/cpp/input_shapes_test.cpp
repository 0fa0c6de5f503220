#include "prepare/inputs/input_shapes.hpp"

#include <rapidcheck.h>

#include "base/text.hpp"
#include "model/shapes/size_formula.hpp"
#include "plan/axes.hpp"
#include "prepare/inputs/batch.hpp"
#include "prepare/inputs/batch_axes.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using testing::EndsWith;

// From "batch,3,?": names, sizes, and open dimensions without a name.
Port port(const std::string& name, const std::string& dimensions) {
  Port made{name, DType::float32, std::vector<Dimension>{}};
  for (const std::string& text : split(dimensions, ',')) {
    const auto size = parse_integer(text);
    made.dimensions->push_back({size, size || text == "?" ? "" : text});
  }
  return made;
}

std::string sized(const std::vector<Port>& ports, const Point& point,
                  const std::map<std::string, Shape>& files = {}) {
  const BatchedModel found =
      find_batch({ports, false, point, files, [](auto&) { return Graph{}; }});
  require_runnable(found.inputs);
  std::string text;
  for (const Port& input : found.inputs) text += input.describe_shape() + " ";
  return fmt::format("{}batch {}", text, found.batch);
}

TEST(InputShapes, AnOpenBatchIsOneOrAsAsked) {
  for (const char* name : {"?", "batch_size", "N", "unk__12", "p2o.DynamicDimension.0", "s77"}) {
    const std::vector ports{port("x", std::string(name) + ",3")};
    EXPECT_EQ(sized(ports, {}), "1x3 batch 1");
    EXPECT_EQ(sized(ports, {.batch = 4}), "4x3 batch 4");
    EXPECT_EQ(sized(ports, {.shapes = {{"x", {5, 3}}}}), "5x3 batch 5");
  }
}

TEST(InputShapes, TheBatchNeedNotComeFirst) {
  const std::vector ports{port("x", "steps,batch,8"), port("state", "2,batch,8")};
  EXPECT_EQ(sized(ports, {.batch = 3, .dims = {{"steps", 7}}}), "7x3x8 2x3x8 batch 3");
  EXPECT_THAT(error_of([&] { sized(ports, {}); }), HasSubstr("add --dim steps=N"));
}

TEST(InputShapes, NoOtherDimensionIsGuessed) {
  EXPECT_THAT(error_of([] { sized({port("x", "?,3,?,?")}, {}); }), HasSubstr("--shape x=1x3xNxN"));
  EXPECT_THAT(error_of([] { sized({port("x", "sequence,768")}, {}); }),
              HasSubstr("--dim sequence=N"));
  EXPECT_THAT(error_of([] { sized({port("audio", "samples")}, {}); }),
              HasSubstr("--dim samples=N"));
  EXPECT_THAT(error_of([] { sized({{"x", DType::float32}}, {}); }), HasSubstr("--shape x=SHAPE"));
}

TEST(InputShapes, NotEveryOpenFirstSizeIsTheBatch) {
  for (const auto& ports :
       std::vector<std::vector<Port>>{{port("x", "N,3,N,N")},
                                      {port("x", "batch*seq,4")},
                                      {port("image", "1,3,8,8"), port("boxes", "?,4")}}) {
    EXPECT_THAT(error_of([&] { sized(ports, {}); }), HasSubstr("leaves open"));
  }
}

TEST(InputShapes, ANameGivenOnceHoldsEverywhere) {
  const std::vector ports{port("ids", "batch,sequence"), port("mask", "batch,sequence")};
  EXPECT_EQ(sized(ports, {.shapes = {{"mask", {2, 9}}}}), "2x9 2x9 batch 2");
  EXPECT_EQ(sized(ports, {}, {{"ids", {2, 9}}}), "2x9 2x9 batch 2");
  EXPECT_EQ(sized(ports, {.dims = {{"batch", 3}, {"sequence", 4}}}), "3x4 3x4 batch 3");
}

TEST(InputShapes, ContradictionsAreRefused) {
  const std::vector ports{port("a", "?,n2,3"), port("b", "?,n2")};
  const auto refusal = [&](const Point& point) { return error_of([&] { sized(ports, point); }); };
  EXPECT_THAT(refusal({.shapes = {{"a", {1, 2, 4}}}}), HasSubstr("that input is [?]x[n2]x3"));
  EXPECT_THAT(refusal({.shapes = {{"a", {1, 2}}}}), HasSubstr("that input is"));
  EXPECT_THAT(refusal({.shapes = {{"a", {1, 2, 3}}, {"b", {1, 5}}}}),
              HasSubstr("'n2' is 2 by --shape a"));
  EXPECT_THAT(refusal({.batch = 2, .shapes = {{"b", {1, 5}}}}), HasSubstr("2 by --batch"));
}

TEST(InputShapes, AFixedSizeIsTheBatchOnlyOnEvidence) {
  const auto batch = [](const std::vector<Port>& inputs, const char* output,
                        std::optional<std::int64_t> of_layer = {}) {
    return fixed_batch(inputs, {.outputs = {port("y", output)}, .layer_batch = of_layer});
  };
  EXPECT_EQ(batch({port("x", "8,64")}, "8,10"), 8);
  EXPECT_EQ(batch({port("x", "3,32,32")}, "1,10"), 1);
  EXPECT_EQ(batch({port("x", "16")}, "16"), 1);
  EXPECT_EQ(batch({port("image", "32,32,3")}, "32,32,3", 1), 1);
  EXPECT_EQ(batch({port("x", "4,3,8,8")}, "6,4,2", 4), 4);
  EXPECT_EQ(batch({port("clip", "1,16,3,8,8")}, "1,10", 16), 1);
  EXPECT_EQ(batch({port("state", "2,1,32"), port("x", "1,16")}, "2,1,32"), 1);
  EXPECT_EQ(batch({port("x", "num_nodes,16")}, "100,8"), 1);
}

TEST(InputShapes, ADecodersCacheMayBeEmptyAndItsMaskIsASum) {
  const std::vector ports{port("ids", "batch,new"), port("mask", "batch,past + new"),
                          port("keys", "batch,past,4")};
  EXPECT_EQ(sized(ports, {.dims = {{"new", 3}, {"past", 0}}}), "1x3 1x3 1x0x4 batch 1");
  EXPECT_EQ(sized(ports, {.dims = {{"new", 1}, {"past", 7}}}), "1x1 1x8 1x7x4 batch 1");
  EXPECT_THAT(error_of([&] { sized(ports, {}); }), EndsWith("add --dim new=N --dim past=N"));
  EXPECT_EQ(sized(ports, {.dims = {{"new", 1}, {"past + new", 8}}}), "1x1 1x8 1x7x4 batch 1");
  const Point wrong{.dims = {{"new", 1}, {"past", 0}, {"past + new", 129}}};
  EXPECT_THAT(error_of([&] { sized(ports, wrong); }), HasSubstr("but 1 by past=0 and new=1"));
  const Point wrong_shape{.shapes = {{"mask", {1, 9}}}, .dims = {{"new", 1}, {"past", 0}}};
  EXPECT_THAT(error_of([&] { sized(ports, wrong_shape); }), HasSubstr("9 by --shape mask"));
}

TEST(InputShapes, OptimumsMaskCoversEveryNewToken) {
  const std::vector ports{port("ids", "1,sequence_length"), port("keys", "1,past_sequence_length"),
                          port("mask", "1,past_sequence_length + 1")};
  EXPECT_EQ(sized(ports, {.dims = {{"sequence_length", 8}, {"past_sequence_length", 2}}}),
            "1x8 1x2 1x10 batch 1");
}

TEST(InputShapes, ASizeFollowsFromAFormulaInEitherDirection) {
  const std::vector ports{port("x", "1,frames"), port("y", "1,2*frames"), port("z", "1,frames//4")};
  EXPECT_EQ(sized(ports, {.dims = {{"frames", 10}}}), "1x10 1x20 1x2 batch 1");
  EXPECT_EQ(sized(ports, {.shapes = {{"y", {1, 20}}}}), "1x10 1x20 1x2 batch 1");
  EXPECT_THAT(error_of([&] {
                sized(ports, {.shapes = {{"z", {1, 2}}}});
              }),
              EndsWith("add --dim frames=N"));
  EXPECT_EQ(sized({port("x", "batch,3"), port("y", "4*batch,3")}, {.batch = 2}), "2x3 8x3 batch 2");
  EXPECT_EQ(sized({port("x", "1,8*s0"), port("y", "1,2*s0")}, {.dims = {{"s0", 3}}}),
            "1x24 1x6 batch 1");
  EXPECT_EQ(sized({port("x", "1,dim-0,dim-1")}, {.dims = {{"dim-0", 3}, {"dim-1", 9}}}),
            "1x3x9 batch 1");
  EXPECT_THAT(error_of([] {
                sized({port("x", "1,t,t - 4")}, {.dims = {{"t", 3}}});
              }),
              HasSubstr("has no size at t=3"));
}

TEST(InputShapes, FormulasAreReadAsExportersWriteThem) {
  for (const auto& [text, size] : std::map<std::string, int>{{"((n - 1)//2) + 1", 5},
                                                             {"floor(n/3 - 1/3) + 1", 4},
                                                             {"ceiling(n/4)", 3},
                                                             {"n / 2", 5},
                                                             {"-2 + n**2", 98},
                                                             {"Max(1, Min(n, 4))", 4},
                                                             {"n - Mod(n, 4) + n % 3", 9},
                                                             {"CeilToInt(IntTrueDiv(n, 4))", 3}}) {
    EXPECT_EQ(SizeFormula::parse(text).value().value({{"n", 10}}), size) << text;
  }
  for (const char* text : {"n", "n +", "(n", "size (px)", "2*3", "Max()"})
    EXPECT_FALSE(SizeFormula::parse(text)) << text;
}

TEST(InputShapes, LikeInputsAreAskedForOnce) {
  std::vector ports{port("ids", "batch,new")};
  for (int i = 0; i < 60; ++i) ports.push_back(port(fmt::format("past.{}", i), "batch,past,4"));
  EXPECT_EQ(error_of([&] { sized(ports, {}); }),
            "the file leaves open the size of input 'ids' (1x[new]), 'past.0' and 59 more "
            "(1x[past]x4): add --dim new=N --dim past=N");
}

TEST(Axes, RangesIncludeBothEnds) {
  EXPECT_THAT(parse_range("8:32:8", 100), ElementsAre(8, 16, 24, 32));
  EXPECT_TRUE(rc::check([] {
    const int first = *rc::gen::inRange(1, 100);
    const int last = *rc::gen::inRange(first, 200);
    const int step = *rc::gen::inRange(1, 300);
    const auto values = parse_range(fmt::format("{}:{}:{}", first, last, step), 200);
    RC_ASSERT(values.front() == first);
    RC_ASSERT(values.back() <= last);
    RC_ASSERT(values.back() + step > last);
  }));
  for (const char* bad : {"0", "-1", "4:2", "1:4:0", "1:2:3:4", "1.5", "1:", "1:9999999999"}) {
    EXPECT_THROW(parse_range(bad, 1L << 40), BadInput) << bad;
  }
}

TEST(Axes, ANameHoldsUntilTheNextOne) {
  Axes axes;
  axes.add("dim", "a=1:2, 8,b=3,");
  axes.add("shape", "input:0=1X3,2x3");
  EXPECT_THAT(axes.by_key("dim").at("a"), ElementsAre("1", "2", "8"));
  EXPECT_THAT(axes.by_key("dim").at("b"), ElementsAre("3"));
  EXPECT_THAT(axes.by_key("shape").at("input:0"), ElementsAre("1x3", "2x3"));
}

}  // namespace
}  // namespace infermeter
