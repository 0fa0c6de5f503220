#include "store/store.hpp"

#include <unistd.h>

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/system/files.hpp"
#include "report/export/exports.hpp"
#include "scripted/scripted_bench.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

class StoreTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  void execute(const char* sql) const {
    fs::create_directories(path.parent_path());
    SQLite::Database(path.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE).exec(sql);
  }

  void expect_refused_and_untouched(const char* cause) const {
    const std::string before = read_text(path);
    EXPECT_THAT(error_of([&] { Store::open_for_writing(path); }), HasSubstr(cause));
    EXPECT_THAT(error_of([&] { Store::open_for_reading(path); }), HasSubstr(cause));
    EXPECT_EQ(read_text(path), before);
  }

  fs::path folder = fs::temp_directory_path() / fmt::format("infermeter-store-{}", getpid());
  fs::path path = folder / "new" / "results.db";
};

TEST_F(StoreTest, GivesBackEveryFieldAndSample) {
  const scripted::Script failing{
      [](const scripted::Call&) -> double { throw Failure("'); DROP TABLE records;--"); }};
  const std::vector<Record> records =
      scripted::measure_scripts(
          {scripted::noisy_script(2, {0.02}, 1), scripted::noisy_script(3, {0.02}, 2), failing})
          .records;
  Store::open_for_writing(path).add({records[0]});
  Store::open_for_writing(path).add({records[1], records[2]});

  const Store store = Store::open_for_reading(path);
  EXPECT_EQ(json_results(store.records(Store::Samples::include), true),
            json_results(records, true));
  EXPECT_EQ(json_results(store.records(Store::Samples::omit), true), json_results(records, false));
}

TEST_F(StoreTest, SavesAllOfAJobOrNothing) {
  Store store = Store::open_for_writing(path);
  execute("CREATE TRIGGER fail BEFORE INSERT ON samples BEGIN SELECT RAISE(FAIL, 'no room'); END");
  const Record sampled{.rounds = {{.samples = {Duration(1)}}}};
  EXPECT_THAT(error_of<Failure>([&] { store.add({Record{}, sampled}); }), HasSubstr("no room"));
  EXPECT_TRUE(store.records(Store::Samples::omit).empty());
}

TEST_F(StoreTest, RefusesANewerFormat) {
  Store::open_for_writing(path);
  execute("PRAGMA user_version = 99");
  expect_refused_and_untouched("format 99");
}

TEST_F(StoreTest, RefusesAnotherProgramsDatabase) {
  execute("CREATE TABLE recipes (name)");
  expect_refused_and_untouched("another program");
}

TEST_F(StoreTest, RefusesAFileThatIsNoDatabase) {
  fs::create_directories(path.parent_path());
  write_atomically(path, "model,latency\nresnet,12\n");
  expect_refused_and_untouched("not a database");
}

}  // namespace
}  // namespace infermeter
