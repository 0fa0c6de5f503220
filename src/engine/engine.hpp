#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/choice/search.hpp"
#include "engine/planned_sweep.hpp"
#include "plan/grid.hpp"
#include "predict/predictor.hpp"
#include "store/store.hpp"

namespace infermeter {

struct EngineListener {
  // Gets a remark for the user, such as on points that were skipped.
  std::function<void(const std::string&)> on_note = [](const std::string& /*unheard*/) {};
  // This may be called from another thread.
  std::function<void(double fraction_done, const std::string&)> on_progress =
      [](double /*unheard*/, const std::string& /*unheard*/) {};
};

struct Results {
  std::vector<Record> records;
  std::optional<std::string>
      stopped_by;  // This, such as a full disk, kept the rest from being measured.
};

// What a sweep would do.
struct Preview {
  struct Entry {
    PlannedPoint planned;
    std::string state;  // This is "new", "incomplete", "stored", "failed" or "invalid".
    int visits_to_make = 0;
  };

  std::vector<Entry> points;
  std::size_t excluded = 0;
  Duration least_time{};
};

// What a program that makes many requests keeps between them: its connections, workers and store.
struct Resources {
  Connections connections;
  std::optional<Store> store;
  Json way_to_targets;  // The connections hold only for requests that reach their targets so.

  // Opens the store for writing, unless it is open already. Throws BadInput.
  Store& store_at(const std::filesystem::path& path);
};

// The one way from a request to stored records: it expands the grid, prepares jobs, submits them to
// their executors, and makes records of the evidence. Bad input is thrown before anything is
// measured.
class Engine {
 public:
  // Expands the grid of a settled request. Both arguments must outlive the engine.
  Engine(Request& request, Resources& resources, EngineListener listener = {});

  const std::vector<Point>& points() const { return grid_.points; }

  Results measure();
  Preview preview();
  // Searches the settings that the request leaves open, for the best that meets its gates.
  Choice choose(const Goal& goal, Duration budget);
  // Profiles random networks at the request's one setting, and writes a predictor of its device.
  predict::Predictor learn(const std::filesystem::path& file, Duration budget);

 private:
  class Trials;
  class Learning;

  // A machine that cannot be reached fails only its own points.
  struct Machine {
    Platform platform;
    std::optional<std::string> error;
  };

  // The points of one job. In a comparison, each has the position of its baseline among them.
  struct Batch {
    std::vector<Point> points;
    std::vector<std::size_t> baselines;
    Method method;
    Job::Scope scope = Job::Scope::whole;
    std::optional<VisitPlan> visits;
  };

  const Machine& machine_of(const Point& point);
  std::vector<std::vector<Point>> jobs();
  void choose_baselines();
  std::vector<Record> measure_job(const Batch& batch, const std::string& label);
  // A job that cannot be made or run gives evidence of that.
  std::vector<Evidence> gather(const Batch& batch, const ProgressListener& on_progress);
  std::vector<Evidence> run(const Batch& batch, const ProgressListener& on_progress);
  PlannedSweep plan();
  Results sweep();
  Row versions();
  Results measure_versions();
  std::vector<Record> measure_series(const std::vector<Point>& versions);

  Request& request_;
  Resources& resources_;
  EngineListener listener_;
  Preparer preparer_;
  Row left_out_;  // Each says why a version cannot be measured. Making the grid adds to it.
  Grid grid_;
  std::vector<std::size_t> baselines_;
  std::map<std::string, Machine> machines_;
};

}  // namespace infermeter
