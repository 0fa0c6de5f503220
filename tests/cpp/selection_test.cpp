#include <rapidcheck.h>

#include <set>

#include "base/system/temporary.hpp"
#include "base/tensors/call_file.hpp"
#include "networks/nb201_selection.hpp"
#include "networks/networks.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using networks::nb201::indices_of;

TEST(Selection, TakesListsAndStrides) {
  EXPECT_THAT(indices_of("9, 1,5,1,"), ElementsAre(9, 1, 5));
  EXPECT_THAT(indices_of("0-20:10,3-4"), ElementsAre(0, 10, 20, 3, 4));
  EXPECT_EQ(indices_of("all:100").size(), 157U);
  for (const char* wrong : {"", ",", "5:2", "0-9:0", "9-0", "15625", "0-9:2:2", "sample-",
                            "sample-0", "sample-3-7", "sample-15626"})
    EXPECT_THAT(error_of([&] { indices_of(wrong); }), HasSubstr("is not a NAS-Bench-201 index"))
        << wrong;
  EXPECT_THAT(networks::rejoin_lists({"nb201:1", "5-7", "resnet-18", "3"}),
              ElementsAre("nb201:1,5-7", "resnet-18", "3"));
}

TEST(Selection, ASampleHoldsTheSmallerOnesOfItsSeed) {
  EXPECT_TRUE(rc::check([] {
    const int count = *rc::gen::inRange(1, 2000);
    const int seed = *rc::gen::inRange(0, 1000);
    const std::vector<int> fewer = indices_of(fmt::format("sample-{}-seed-{}", count, seed));
    RC_ASSERT(std::ssize(fewer) == count);
    RC_ASSERT(std::ranges::includes(indices_of(fmt::format("sample-{}-seed-{}", count + 9, seed)),
                                    fewer));
  }));
  EXPECT_NE(indices_of("sample-9"), indices_of("sample-9-seed-1"));
}

TEST(CallFile, GivesBackItsCallsInTheChosenOrder) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& contents) {
    RC_PRE(!contents.empty());
    const TemporaryPath file;
    CallWriter writer(file.path());
    std::vector<std::int64_t> backwards;
    for (const std::string& bytes : contents) {
      writer.add({{{{"x", DType::uint8, {std::ssize(bytes)}}, Blob(bytes)}}});
      backwards.insert(backwards.begin(), std::ssize(backwards));
    }
    writer.finish(backwards);
    const CallReader reader(file.path());
    for (std::int64_t i = 0; i < 2 * reader.calls(); ++i)
      RC_ASSERT(std::string(reader.at(i).tensors.at(0).bytes.view()) ==
                contents[backwards[i % reader.calls()]]);
  }));
}

}  // namespace
}  // namespace infermeter
