#include "measure/spare_workers.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace infermeter {
namespace {

using testing::HasSubstr;
using testing::Optional;

struct SpareWorkersTest : testing::Test {
  int started = 0;
  Testbed testbed{.launcher =
                      [this](Duration timeout) {
                        ++started;
                        return launch_worker_process(timeout);
                      },
                  .clock = system_clock(),
                  .platform = {.affinity = {0, 1}}};
  Job job{.subjects = {{.point = {.runtime = "onnxruntime"}},
                       {.point = {.runtime = "onnxruntime", .runtime_path = "/absent"}}},
          .method = {.is_gated = true}};
};

TEST_F(SpareWorkersTest, EachLaunchGetsOpenWorkersAndAFailureStaysWithItsSubject) {
  SpareWorkers spares(job, testbed);
  EXPECT_EQ(started, 6);
  for (int launch = 0; launch < 3; ++launch) {
    const std::vector<SpareWorkers::Spare> taken = spares.take({true, true});
    taken.at(0).worker.process->resume();
    EXPECT_GT(taken[0].worker.process->peak_memory(), 0);
    EXPECT_THAT(taken[0].worker.runtime.library, HasSubstr("libonnxruntime"));
    EXPECT_THAT(taken.at(1).error, Optional(HasSubstr("/absent")));
  }
  EXPECT_EQ(started, 6);
  EXPECT_EQ(spares.take({true, false}).at(1).error, std::nullopt);
  EXPECT_EQ(started, 7);
}

TEST_F(SpareWorkersTest, OneCoreHasNone) {
  testbed.platform.affinity = {0};
  EXPECT_TRUE(SpareWorkers(job, testbed).take({true, true}).empty());
  EXPECT_EQ(started, 0);
}

}  // namespace
}  // namespace infermeter
