#include "report/table.hpp"

#include "support.hpp"

namespace infermeter {
namespace {

TEST(Table, ALongNameKeepsItsEndInAnyScript) {
  const std::string figures(70, '1');
  for (const std::string letter : {"ab", "層"}) {
    std::string name;
    for (int i = 0; i < 40; ++i) name += letter;
    const std::string line = format_table({{name + "7", figures}}, "nr");
    EXPECT_TRUE(line.starts_with("…")) << line;
    EXPECT_THAT(line, HasSubstr(name.substr(0, 13 * letter.size()) + "7  " + figures));
    EXPECT_THAT(line, testing::Not(HasSubstr(name.substr(0, 14 * letter.size()))));
  }
}

TEST(Table, ALastColumnWithoutRoomForItsTitleLabelsItsCells) {
  const std::string wide(97, 'x');
  EXPECT_EQ(format_table({{"name", "notes"}, {wide, "drift"}, {"b", ""}}),
            "name\n" + wide + "\n    notes: drift\nb\n");
}

}  // namespace
}  // namespace infermeter
