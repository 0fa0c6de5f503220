#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "measure/worker_pool.hpp"
#include "worker/runtime_worker.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

struct SteppedClock final : Clock {
  Duration time{};
  double waiting_share = 0;

  Duration now() override { return time; }
  Duration cpu_time() override { return time; }
  Duration time_preempted() override { return from_seconds(to_seconds(time) * waiting_share); }
  void sleep_until(Duration then) override { time = std::max(time, then); }
};

// Each call takes a millisecond longer than the last, and a reset takes a second.
class GrowingLoadedModel final : public LoadedModel {
 public:
  GrowingLoadedModel(SteppedClock& clock, bool resets) : clock_(clock), resets_(resets) {}

  EffectiveSettings settings() const override { return {.state = resets_ ? "reset" : "kept"}; }
  void copy_in(const std::vector<Tensor>& /*inputs*/) override {}
  void run() override { clock_.time += ++calls_ * 1ms; }
  void reset_state() override {
    calls_ = 0;
    clock_.time += 1s;
  }
  std::vector<Tensor> outputs() override { return {}; }
  void copy_out() override {}

 private:
  SteppedClock& clock_;
  bool resets_;
  int calls_ = 0;
};

class GrowingBackend final : public Backend {
 public:
  explicit GrowingBackend(SteppedClock& clock) : clock_(clock) {}

  RuntimeBuild describe() const override { return {}; }
  std::vector<std::string> devices() override { return {"cpu"}; }
  Placement identify(const RequestedSettings& /*settings*/) override { return {}; }
  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& /*inputs*/) override {
    return std::make_unique<GrowingLoadedModel>(clock_, !settings.options.contains("state"));
  }

 private:
  SteppedClock& clock_;
};

TEST(Worker, ResetsStateOutsideTheClock) {
  SteppedClock clock;
  RuntimeWorker worker(
      [&](const RuntimeChoice& /*runtime*/) { return std::make_unique<GrowingBackend>(clock); },
      clock);
  worker.open({});
  worker.load({});
  EXPECT_EQ(worker.time_block({}).wall_time, 1ms);
  EXPECT_THAT(worker.time_block({.min_calls = 3, .discarded_calls = 1, .max_samples = 3}).samples,
              testing::ElementsAre(1ms, 1ms, 1ms));
  EXPECT_THAT(worker.time_block({.duration = 4s, .max_samples = 3, .period = 2s}).samples,
              testing::ElementsAre(1ms, 1ms));
}

TEST(Worker, ProbesOutsideTheClock) {
  SteppedClock clock;
  RuntimeWorker worker(
      [&](const RuntimeChoice& /*runtime*/) { return std::make_unique<GrowingBackend>(clock); },
      clock,
      [&] {
        clock.time += 1h;
        return ProbeTimes{1us, 2us, 3us};
      });
  worker.open({});
  worker.load({});
  const Block block = worker.time_block({.min_calls = 4, .max_samples = 4, .probes = true});
  EXPECT_THAT(block.samples, testing::ElementsAre(1ms, 1ms, 1ms, 1ms));
  EXPECT_EQ(block.wall_time, 4ms);
  EXPECT_LT(block.cpu_time, 5s);
  ASSERT_EQ(block.stretches.size(), 4);
  EXPECT_EQ(block.stretches[3].call, 1ms);
  EXPECT_EQ(block.stretches[3].compute, 2us);
}

// A reset would outlast the call, so the model here keeps its state.
TEST(Worker, TakesOutTheWaitOfOnlyAModelWithOneThread) {
  for (const int threads : {1, 8}) {
    SteppedClock clock;
    clock.waiting_share = 0.75;
    RuntimeWorker worker(
        [&](const RuntimeChoice& /*runtime*/) { return std::make_unique<GrowingBackend>(clock); },
        clock, [] { return ProbeTimes{}; });
    worker.open({});
    worker.load({.threads = threads, .options = {{"state", "kept"}}});
    EXPECT_EQ(worker.time_block({.probes = true}).stretches.at(0).call, threads == 1 ? 250us : 1ms);
  }
}

TEST(WorkerPool, ServeOnlyOnePrecision) {
  const Point fp32{.runtime = "onnxruntime", .device = "cuda", .precision = "fp32"};
  Point tf32 = fp32;
  tf32.precision = "tf32";
  WorkerPool kept;
  kept.keep(fp32, {.runtime = {.version = "kept"}});
  EXPECT_EQ(kept.take(tf32).runtime.version, "");
  EXPECT_EQ(kept.take(fp32).runtime.version, "kept");
}

}  // namespace
}  // namespace infermeter
