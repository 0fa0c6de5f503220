#include "remote/service.hpp"

#include <unistd.h>

#include <csignal>
#include <future>
#include <mutex>

#include "base/json.hpp"
#include "base/system/cores.hpp"
#include "measure/local_testbed.hpp"
#include "measure/power/sensor_survey.hpp"
#include "measure/survey.hpp"
#include "passes/run_job.hpp"
#include "remote/link.hpp"
#include "remote/rules.hpp"
#include "sensors/platform_probe.hpp"

namespace infermeter::remote {
namespace {

using namespace std::chrono_literals;

constexpr Duration heartbeat = 1s;

Duration now() { return system_clock().now(); }

// A path is the device's, like any other, unless only the sender has that library.
void prefer_own_libraries(Shipment& shipment) {
  std::erase_if(shipment.libraries, [](const auto& library) {
    const std::filesystem::path path = library.first;
    return path.is_absolute() && access(path.c_str(), R_OK) == 0;
  });
}

// A library keeps its name, which may tell what it was built for.
void place_libraries(Shipment& shipment, const ModelCache& cache) {
  for_each_library(shipment.job, [&](std::string& path) {
    const auto brought = shipment.libraries.find(path);
    if (brought == shipment.libraries.end()) return;
    const std::string name = std::filesystem::path(path).filename();
    path = cache.lay_out({brought->second, {{name, brought->second}}}).replace_filename(name);
  });
}

class Service {
 public:
  explicit Service(Channel& caller) : caller_(caller) {}

  void answer(std::string message) try {
    Json request = json_from_bytes(std::exchange(message, {}));
    timeout_ = request.at("timeout");
    last_beat_ = now();
    tell({{"result", dispatch(request.at("call"), request.at("argument"))}});
  } catch (const std::exception& error) {
    tell({{"error", error.what()},
          {"is_bad_input", dynamic_cast<const BadInput*>(&error) != nullptr}});
    // The rest of a file may be on its way, and must not keep the caller from reading that.
    if (is_receiving_)
      while (true) hear();
  }

 private:
  Json dispatch(const std::string& call, Json& argument) {
    const auto text = [&](const char* field) {
      return argument.at(field).get<std::optional<std::string>>();
    };
    if (call == "ping") return nullptr;
    if (call == "platform") {
      const std::string sysfs = argument.at("sysfs");
      if (sysfs != "/sys" && !std::filesystem::is_directory(sysfs))
        throw BadInput("--sysfs: {} is not a folder on the device", sysfs);
      return probe_platform(sysfs, text("affinity"));
    }
    if (call == "job") return run_job(argument);
    const DeviceLock lock([&] { beat(); });
    return while_beating([&]() -> Json {
      if (call == "runtimes") return survey_runtimes(launch_worker_process);
      if (call == "sensors") return survey_sensors(argument.at("sysfs"), text("meter"));
      if (call != "installation") throw Failure("the device has no call '{}'", call);
      return find_installation(launch_worker_process, argument.at("point"), argument.at("method"));
    });
  }

  Json run_job(Json& argument) {
    const Rules rules = argument.at("rules");
    Shipment shipment =
        Shipment::from_bytes(std::exchange(argument.at("shipment"), {}).get<Blob>().view());
    Job& job = shipment.job;
    const std::optional<std::string> lent_meter =
        rules.lends_meter_to(job.method) ? rules.meter : std::nullopt;
    rules.impose_on(job);
    if (job.subjects.empty()) throw Failure("the job has nothing to measure");
    const RemoteUse each{.devices = {rules.name},
                         .round_trip_ms = to_ms(argument.at("round_trip").get<Duration>())};
    std::vector<RemoteUse> uses(job.subjects.size(), each);

    const Duration start = now();
    // The lock is taken before the upload, which would disturb another's measurement.
    const DeviceLock lock([&] {
      if (now() - last_beat_ >= heartbeat) tell_progress({.pass = "waiting"});
      beat();
      uses[0].waited_ms = to_ms(now() - start);
    });
    prefer_own_libraries(shipment);
    std::optional<ModelCache> opened;
    try {
      opened.emplace(shipment, rules.cache_bytes, [&] { beat(); });
    } catch (const CacheTooSmall& error) {
      if (!job.visits || job.subjects.size() > 1) throw;
      return fail_visit(job, each, error.what());
    }
    ModelCache& cache = *opened;
    std::map<std::string, RemoteUse> uploads = receive_files(cache);
    const auto charge = [&](const CarriedFile& file, RemoteUse& use) {
      const RemoteUse upload = std::exchange(uploads[file.digest], {});
      use.uploaded_bytes += upload.uploaded_bytes;
      use.upload_ms += upload.upload_ms;
    };
    const auto place = [&](Subject& subject, RemoteUse& use) {
      for (Artefact* artefact : artefacts_of(subject)) {
        const Parcel& parcel = shipment.parcel_of(*artefact);
        *artefact = {cache.lay_out(parcel)};
        rules.check_model(artefact->path, parcel);
        for (const CarriedFile& file : parcel.files()) charge(file, use);
        beat();
      }
    };
    for (std::size_t i = 0; i < uses.size(); ++i)
      for_each_subject(job.subjects[i], [&](Subject& subject) { place(subject, uses[i]); });
    for (const auto& [path, file] : shipment.libraries) charge(file, uses[0]);
    std::vector<Point> as_sent;
    for (const Subject& subject : job.subjects) as_sent.push_back(subject.point);
    place_libraries(shipment, cache);

    const auto hand_in = [&](std::size_t subject, Evidence evidence) {
      evidence.setup.requested.options = as_sent[subject].options;
      evidence.visits.back().remote = std::exchange(uses[subject], each);
      tell({{"subject", subject}, {"evidence", evidence}});
    };
    return while_beating([&] {
      measure_job(job, lent_meter, hand_in);
      return Json();
    });
  }

  // A model that the cache cannot hold costs a sweep only its own point.
  Json fail_visit(const Job& job, const RemoteUse& use, const std::string& error) {
    Evidence evidence =
        failed_visit(job.subjects[0], job.method, LocalTestbed(job).testbed().platform,
                     error + ", and add --retry-failed");
    evidence.visits.back().remote = use;
    tell({{"subject", 0}, {"evidence", evidence}});
    return {};
  }

  void measure_job(const Job& job, const std::optional<std::string>& lent_meter,
                   const std::function<void(std::size_t, Evidence)>& hand_in) {
    const LocalTestbed local(job);
    Testbed testbed = local.testbed();
    if (lent_meter) {
      testbed.start_meter = [&] {
        return as_owners_meter(local.testbed().start_meter(), *lent_meter,
                               [this](const std::string& error) {
                                 tell({{"note", error}});
                               });
      };
    }
    infermeter::run_job(job, testbed, pool_,
                        {hand_in, [&](const Progress& progress) { tell_progress(progress); }});
  }

  std::map<std::string, RemoteUse> receive_files(ModelCache& cache) {
    std::map<std::string, RemoteUse> uploads;
    for (const CarriedFile& file : cache.lacking()) {
      tell_progress({.pass = "uploading"});
      const Duration start = now();
      tell({{"want", file}});
      is_receiving_ = true;
      cache.receive(file, [&] { return hear(); });
      is_receiving_ = false;
      uploads[file.digest] = {.uploaded_bytes = file.size, .upload_ms = to_ms(now() - start)};
    }
    return uploads;
  }

  // The work stays on this thread, with which its workers end.
  Json while_beating(const std::function<Json()>& work) {
    std::future<void> beats;
    std::promise<void> working;  // Its end, in any way, ends the beats.
    beats = std::async(std::launch::async, [this, ended = working.get_future()] {
      while (ended.wait_for(heartbeat) != std::future_status::ready) beat();
    });
    const StayOnCore cores_restored(std::nullopt);
    return work();
  }

  void beat() {
    if (now() - last_beat_ < heartbeat / 2) return;
    tell({{"alive", true}});
    hear();
    last_beat_ = now();
  }

  void tell_progress(const Progress& progress) {
    tell(
        {{"progress", progress.budget_used}, {"rounds", progress.rounds}, {"pass", progress.pass}});
  }

  void tell(const Json& message) try {
    const std::scoped_lock turn(telling_);
    caller_.send(json_to_bytes(message), timeout_);
  } catch (const Failure&) {
    give_up();
  }

  std::string hear() try { return caller_.receive(timeout_); } catch (const Failure&) {
    give_up();
  }

  // Nobody would get the figures, and the next user is waiting.
  [[noreturn]] static void give_up() {
    // A second thread must not end the process while the first is removing its files.
    static std::mutex ending;
    const std::scoped_lock turn(ending);
    std::raise(SIGTERM);
    _exit(1);
  }

  Channel& caller_;
  std::mutex telling_;
  Duration timeout_ = 1min;
  Duration last_beat_{};
  bool is_receiving_ = false;
  WorkerPool pool_;
};

}  // namespace

void serve_link(Channel& caller) try {
  caller.limit_messages_to(2 * most_message_bytes);
  caller.send(link_version());
  Service service(caller);
  while (true) service.answer(caller.receive());
} catch (const ChannelClosed&) {
}

}  // namespace infermeter::remote
