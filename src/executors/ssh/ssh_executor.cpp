#include <set>
#include <span>
#include <thread>

#include "base/json.hpp"
#include "base/text.hpp"
#include "executors/ssh/ssh_connection.hpp"
#include "executors/transports.hpp"

namespace infermeter {
namespace {

class SshExecutor final : public Executor {
 public:
  SshExecutor(Target board, Access access) : board_(std::move(board)), access_(std::move(access)) {}

  Platform platform(const std::string& sysfs, const std::optional<std::string>& affinity) override {
    return platform_ = ask("platform", {{"sysfs", sysfs}, {"affinity", affinity}});
  }

  std::vector<SensorStatus> sensors(const std::string& sysfs,
                                    const std::optional<std::string>& meter) override {
    return ask("sensors", {{"sysfs", sysfs}, {"meter", meter}});
  }

  std::vector<RuntimeStatus> runtimes() override { return ask("runtimes", nullptr); }

  Installation installation(const Point& point, const Method& method) override {
    Installation found = ask("installation", {{"point", point}, {"method", method}});
    // The folder of an uploaded runtime changes with our own programs, and the point does not.
    if (found.runtime && contains(found.runtime->library, "/lib/infermeter/python/"))
      found.runtime->library.erase(0, found.runtime->library.rfind("/site-packages/"));
    return found;
  }

  std::int64_t submit(const std::string& /*ticket*/, const std::function<Job()>& make,
                      const Collector& collector) override {
    const Job job = make();
    job.visits ? visit_in_parts(job, collector) : run(job, collector);
    collector.on_end({});
    return 0;
  }

 private:
  std::int64_t cache_bytes() const {
    return access_.cache_bytes.value_or(remote::default_cache_bytes);
  }

  void visit_in_parts(Job job, const JobListener& listener) {
    const std::vector<Subject> subjects = std::exchange(job.subjects, {});
    for (std::size_t first = 0; first < subjects.size();) {
      job.subjects = fitting_the_cache(std::span(subjects).subspan(first), job.visits);
      first += visit(job, {[&](std::size_t subject, Evidence evidence) {
                       listener.on_evidence(first + subject, std::move(evidence));
                     }});
    }
  }

  // The first subject, and as many of the next as the board can hold with it.
  std::vector<Subject> fitting_the_cache(std::span<const Subject> subjects,
                                         const std::optional<VisitPlan>& visits) const {
    std::vector<Subject> fitting;
    std::set<std::string> digests;
    std::int64_t bytes = 0;
    for (const Subject& subject : subjects) {
      const remote::PackedJob alone({.subjects = {subject}, .visits = visits}, std::nullopt);
      for (const auto& [digest, source] : alone.sources) {
        if (digests.insert(digest).second) bytes += source.file.size;
      }
      if (bytes > cache_bytes() && !fitting.empty()) break;
      fitting.push_back(subject);
    }
    return fitting;
  }

  // Gives the number of subjects that have evidence. Losing the board costs the one that it was on.
  std::size_t visit(const Job& job, const JobListener& listener) {
    std::size_t visited = 0;
    try {
      run(job, {[&](std::size_t subject, Evidence evidence) {
            listener.on_evidence(subject, std::move(evidence));
            visited = subject + 1;
          }});
      return job.subjects.size();
    } catch (const BoardLost& lost) {
      if (visited == job.subjects.size()) return visited;
      Evidence evidence = failed_visit(job.subjects[visited], job.method, platform_, lost.what());
      listener.on_evidence(visited, std::move(evidence));
      return visited + 1;
    }
  }

  void run(const Job& job, const JobListener& listener) {
    const remote::PackedJob packed(job, cache_bytes());
    const auto send_chunks = [&](const remote::CarriedFile& file,
                                 const remote::LinkListener::ChunkSink& send) {
      for (std::int64_t i = 0; i < file.chunks(); ++i)
        send(remote::read_chunk(packed.sources.at(file.digest).path, i));
    };
    // Its user could do all of that in a shell.
    const remote::Rules rules{board_.address(), remote::known_allowances(), cache_bytes()};
    use([&](remote::Link& link) {
      link.run_job(packed.shipment, rules, round_trip_,
                   {send_chunks, listener.on_evidence, listener.on_progress});
    });
  }

  Json ask(const std::string& call, const Json& argument) {
    Json result;
    use([&](remote::Link& link) { result = link.call(call, argument); });
    return result;
  }

  void use(const std::function<void(remote::Link&)>& work) try {
    connect();
    connection_->use(work);
  } catch (...) {
    connection_.reset();
    throw;
  }

  // A board that was there before gets the time to come back, as from a reboot, but only once.
  void connect() {
    const Duration end =
        system_clock().now() + (std::exchange(was_reached_, false) ? access_.timeout : Duration{});
    while (!was_reached_) {
      const bool is_new = !connection_;
      try {
        if (is_new) connection_.emplace(board_, access_);
        const Duration start = system_clock().now();
        connection_->use([](remote::Link& link) { link.call("ping", nullptr); });
        round_trip_ = system_clock().now() - start;
        was_reached_ = true;
      } catch (const Failure& failure) {
        connection_.reset();
        if (is_new && system_clock().now() >= end) throw Failure("{}", failure.what());
        if (is_new) std::this_thread::sleep_for(std::chrono::seconds(1));
      }
    }
  }

  Target board_;
  Access access_;
  Platform platform_;
  std::optional<SshConnection> connection_;
  bool was_reached_ = false;
  Duration round_trip_{};
};

}  // namespace

std::unique_ptr<Executor> open_ssh_executor(const Target& board, const Access& access) {
  return std::make_unique<SshExecutor>(board, access);
}

}  // namespace infermeter
