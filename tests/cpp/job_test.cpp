#include "record/job.hpp"

#include "base/json.hpp"
#include "executors/executor.hpp"
#include "passes/summary.hpp"
#include "prepare/preparer.hpp"
#include "support.hpp"
#include "worker/runtime_worker.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

Job small_job(Executor& executor) {
  const Point point{
      .model = "nb201-imagenet16:1651", .runtime = "onnxruntime", .batch = 2, .seed = 5};
  return {.subjects = {Preparer().prepare(point, executor.platform("/sys"))},
          .method = {.budget = 10ms}};
}

TEST(Job, RunsFromItsBytesAlone) {
  const auto executor = open_executor("local");
  const std::string bytes = serialise(small_job(*executor));
  Job job = deserialise_job(bytes);
  EXPECT_EQ(serialise(job), bytes);

  Record record;
  run_to_end(*executor, job,
             {[&](std::size_t /*subject*/, const Evidence& found) { record = summarise(found); }});
  EXPECT_EQ(record.error, std::nullopt);
  EXPECT_EQ(record.outputs.at(0).shape, (Shape{2, 120}));
  EXPECT_EQ(record.requested.seed, 5);
  EXPECT_EQ(record.method.budget, 10ms);
}

TEST(Job, OfAnotherVersionOrCutShortIsRefused) {
  const std::string bytes = serialise(Job{});
  Json newer = json_from_bytes(bytes);
  newer["version"] = 99;
  EXPECT_THAT(error_of<Failure>([&] { deserialise_job(json_to_bytes(newer)); }),
              HasSubstr("version 99"));
  EXPECT_THAT(error_of<Failure>([&] { deserialise_job(bytes.substr(0, 20)); }),
              HasSubstr("damaged"));
}

TEST(Protocol, AnswersBadMessagesWithAnError) {
  RuntimeWorker worker({}, system_clock());
  const auto error = [&](int version, const char* call) -> std::string {
    const Json message{{"version", version}, {"call", call}, {"argument", Json::object()}};
    return json_from_bytes(answer(worker, json_to_bytes(message))).at("error");
  };
  EXPECT_THAT(error(99, "open"), HasSubstr("not 99"));
  EXPECT_THAT(error(protocol_version, "dance"), HasSubstr("no call 'dance'"));
  EXPECT_THAT(error(protocol_version, "time_block"), HasSubstr("no model is loaded"));
}

}  // namespace
}  // namespace infermeter
