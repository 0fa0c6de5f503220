// A runtime that misbehaves as `--option act=...` says. It never reads the model.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "runtimes/backend.hpp"

namespace infermeter {
namespace {

void spin() {
  static std::atomic<long> turns;
  while (++turns > 0) {
  }
}

std::string act_of(const RequestedSettings& settings) {
  return settings.options.contains("act") ? settings.options.at("act") : "";
}

// The parent of the device's program, if that is the test's agent.
void kill_agent() {
  std::string field;
  std::ifstream stat(fmt::format("/proc/{}/stat", getppid()));
  for (int i = 0; i < 4; ++i) stat >> field;
  if (contains(read_text("/proc/" + field + "/cmdline"), "--fleet"))
    kill(std::stoi(field), SIGKILL);
}

// Takes a millisecond for each beat whatever else the machine does, and adds a byte to a file for
// it. So a simulated sensor knows the load.
class Metronome {
 public:
  explicit Metronome(int beats) : beats_(beats) {}

  void run() {
    using namespace std::chrono_literals;
    // It makes up for a late call, but not for a pause between calls.
    Clock& clock = system_clock();
    if (clock.now() - ended_ > 1ms) due_ = clock.now();
    for (int beat = 0; beat < beats_; ++beat) {
      clock.sleep_until(due_ += 1ms);
      file_ << '.' << std::flush;
    }
    ended_ = clock.now();
  }

 private:
  int beats_;
  std::ofstream file_{"beats", std::ios::app};
  Duration due_{};
  Duration ended_{};
};

class UnrulyLoadedModel final : public LoadedModel {
 public:
  UnrulyLoadedModel(const RequestedSettings& settings, const std::vector<TensorSpec>& inputs)
      : act_(act_of(settings)),
        output_names_(settings.outputs),
        effective_{settings.device, "fp32", settings.threads, inputs} {
    if (act_ == "metronome")
      metronome_.emplace(
          settings.options.contains("beats") ? std::stoi(settings.options.at("beats")) : 1);
    misbehave("load");
    if (act_ == "kill-agent") kill_agent();
    // Without any option, a point needs no check of its outputs.
    if (const std::string& name = inputs.at(0).name; name.starts_with("sleep_ms_"))
      usleep(1000 * std::stoi(name.substr(9)));
    if (act_ == "hang-if-told" && access("told", F_OK) == 0) pause();
    if (act_ == "spin") std::thread(spin).detach();
    if (act_ == "wrong-shape") effective_.inputs.at(0).shape.at(0) += 1;
    if (act_ == "wrong-precision") effective_.precision = "bf16";
    if (act_ == "wrong-device") effective_.device = "gpu";
    if (act_ == "wrong-threads") effective_.threads = settings.threads + 1;
  }

  EffectiveSettings settings() const override { return effective_; }
  void copy_in(const std::vector<Tensor>& inputs) override { input_ = inputs.at(0); }
  // It stands for a model whose every output is its input.
  std::vector<Tensor> outputs() override {
    std::vector<Tensor> outputs;
    for (const std::string& name : output_names_) {
      Tensor& output = outputs.emplace_back(input_);
      output.spec.name = name;
      if (act_ == "zero-" + name)
        output.bytes = Blob(std::string(output.bytes.view().size(), '\0'));
      if (act_ == "nan-" + name)
        output.bytes = Blob(std::string(output.bytes.view().size(), '\xff'));
    }
    return outputs;
  }
  void copy_out() override {}

  void run() override {
    if (metronome_) {
      metronome_->run();
      return;
    }
    if (act_ == "10ms") {
      const Duration end = system_clock().now() + std::chrono::milliseconds(10);
      while (system_clock().now() < end) {
      }
      return;
    }
    misbehave(++runs_ > 20 ? "later" : "run");
    if (act_ == "chatter") std::puts("not the protocol");
    std::fflush(stdout);
    usleep(200);
  }

 private:
  void misbehave(const std::string& when) const {
    if (act_ == "hang-" + when) std::ofstream("hanging").close();
    if (act_ == "hang-" + when) pause();
    if (act_ == "exit-" + when) std::_Exit(7);
    if (act_ == "crash-" + when) {
      std::fputs("last words\n", stderr);
      std::raise(SIGSEGV);
    }
  }

  std::string act_;
  std::vector<std::string> output_names_;
  Tensor input_;
  EffectiveSettings effective_;
  int runs_ = 0;
  std::optional<Metronome> metronome_;
};

class UnrulyBackend final : public Backend {
 public:
  RuntimeBuild describe() const override { return {"0", "unruly.so", "test"}; }
  std::vector<std::string> devices() override { return {"cpu", "cuda:0"}; }
  Placement identify(const RequestedSettings& /*settings*/) override { return {}; }
  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return std::make_unique<UnrulyLoadedModel>(settings, inputs);
  }
  bool compile(const RequestedSettings& settings, const std::vector<Tensor>& /*inputs*/) override {
    if (act_of(settings) == "hang-compile") pause();
    return act_of(settings) == "compile" && usleep(1'200'000) == 0;
  }
};

}  // namespace

void infermeter_open_backend_v7(const std::string& /*library*/, std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<UnrulyBackend>();
}

}  // namespace infermeter
