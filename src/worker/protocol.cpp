#include "worker/protocol.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(RpcServer, target, lease, timeout)
INFERMETER_DEFINE_JSON(RuntimeChoice, name, path, server)
INFERMETER_DEFINE_JSON(RuntimeBuild, version, library, build)
INFERMETER_DEFINE_JSON(RequestedSettings, model_path, model_precision, device, precision, threads,
                       options, format, weights_path, outputs, cache_key, allow_software_device,
                       sizes, signature, may_fix_sizes, is_quantised, float_precision, generation)
INFERMETER_DEFINE_JSON(EffectiveSettings, device, precision, threads, inputs, warnings,
                       run_moves_inputs, run_moves_outputs, state, sizes, others)
INFERMETER_DEFINE_JSON(InputRequest, plan, file)
INFERMETER_DEFINE_JSON(StageRequest, name, calls, runtime, settings, inputs, calls_file)
INFERMETER_DEFINE_JSON(LoadReport, load_time, baseline_bytes, loaded_bytes, settings, remote,
                       stages, runtimes)
INFERMETER_DEFINE_JSON(BlockRequest, duration, min_calls, discarded_calls, max_samples, period,
                       first_due, probes, first_of_data, prompts_only)
INFERMETER_DEFINE_JSON(TokenTimes, first, later, outside_runtime, by_depth)
INFERMETER_DEFINE_JSON(Stretch, clock, compute, memory, call, waited)
INFERMETER_DEFINE_JSON(Block, samples, calls, wall_time, cpu_time, time_preempted, start, end, late,
                       dropped, fastest, slowest, total, stretches, first_calls, stage_times,
                       generations, prompt_time)
INFERMETER_DEFINE_JSON(Traffic, concurrency, per_s, seed, backlog, duration, min_requests,
                       max_samples)
INFERMETER_DEFINE_JSON(Served, responses, busy, backlog)
INFERMETER_DEFINE_JSON(Generated, token_ids, logits_for_all_positions, cache_bytes)
INFERMETER_DEFINE_JSON(ScoreRequest, positions, tokens, seed)
INFERMETER_DEFINE_JSON(Scores, logits, tokens)
INFERMETER_DEFINE_JSON(TensorReport, input_digests, outputs, non_finite_outputs, input_bytes,
                       output_bytes, copy_in_ms, copy_out_ms, non_finite_digest, generated)

namespace {

Json call_worker(Worker& worker, const std::string& call, const Json& argument) {
  if (call == "open") return worker.open(argument);
  if (call == "server_platform") return worker.server_platform();
  if (call == "devices") return worker.devices();
  if (call == "compile") return worker.compile(argument, {});
  if (call == "outputs") return worker.outputs();
  if (call == "score") return worker.score(argument);
  if (call == "identify") return worker.identify(argument);
  if (call == "cpu_nodes") return worker.cpu_nodes();
  if (call == "load") return worker.load(argument);
  if (call == "load_pipeline") return worker.load_pipeline(argument);
  if (call == "load_profiled")
    return worker.load_profiled(argument.at("settings"), argument.at("with_graph"));
  if (call == "take_profile") return worker.take_profile();
  if (call == "time_block") return worker.time_block(argument);
  if (call == "serve") return worker.serve(argument);
  if (call == "peak_memory") return worker.peak_memory();
  if (call == "examine_tensors") return worker.examine_tensors();
  if (call == "make_inputs")
    worker.make_inputs(argument);
  else if (call == "use_data")
    worker.use_data(argument);
  else if (call == "unload")
    worker.unload();
  else if (call == "start_profile")
    worker.start_profile();
  else
    throw Failure("the worker has no call '{}'", call);
  return nullptr;
}

}  // namespace

void Block::extend(const Block& later) {
  if (calls == 0) start = later.start;
  fastest = calls == 0 ? later.fastest : std::min(fastest, later.fastest);
  slowest = std::max(slowest, later.slowest);
  total += later.total;
  prompt_time += later.prompt_time;
  end = later.end;
  samples.insert(samples.end(), later.samples.begin(), later.samples.end());
  calls += later.calls;
  wall_time += later.wall_time;
  cpu_time += later.cpu_time;
  time_preempted += later.time_preempted;
  late += later.late;
  dropped += later.dropped;
}

LoadReport Worker::load_profiled(const RequestedSettings& settings, bool /*with_graph*/) {
  throw_no_profiler("this runtime", settings.device, "it has no profiler");
}
void Worker::start_profile() { throw Failure("no model is loaded for profiling"); }
KernelProfile Worker::take_profile() { throw Failure("no model is loaded for profiling"); }

Platform Worker::server_platform() { throw Failure("no server is open"); }

std::string answer(Worker& worker, const std::string& message) {
  return answer_with(message, [&](const std::string& call, const Json& argument) {
    return call_worker(worker, call, argument);
  });
}

std::string answer(WorkerSlots& slots, const std::string& message) {
  return answer_with(message, [&](const std::string& call, const Json& addressed) -> Json {
    const int slot = addressed.at("slot");
    if (call == "leave") return slots.in_use.erase(slot);
    std::unique_ptr<Worker>& worker = slots.in_use[slot];
    if (!worker) worker = slots.make();
    return call_worker(*worker, call, addressed.at("value"));
  });
}

std::string answer_with(const std::string& message, const Dispatch& dispatch) {
  Json reply;
  try {
    const Json request = json_from_bytes(message);
    if (const int version = request.at("version"); version != protocol_version) {
      throw Failure("the worker speaks protocol {}, not {}: rebuild or reinstall infermeter",
                    protocol_version, version);
    }
    Json result = dispatch(request.at("call"), request.at("argument"));
    reply["result"] = std::move(result);
  } catch (const std::bad_alloc&) {
    reply["error"] = "the worker ran out of memory";
  } catch (const ServerLost& error) {
    reply = {{"error", error.what()}, {"server_lost", true}};
  } catch (const std::exception& error) {
    reply["error"] = error.what();
  }
  return json_to_bytes(reply);
}

}  // namespace infermeter
