#include "predict/checkpoint.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "networks/networks.hpp"

namespace infermeter::predict {
namespace {

// A sample names its network, which another release may draw otherwise.
std::string checkpoint_mark() {
  return fmt::format("infermeter {} learning networks {}", INFERMETER_VERSION, networks::version);
}

void require_whole(const Sample& sample) {
  const auto kernels = static_cast<std::size_t>(std::ranges::count(sample.roles, Sample::leads));
  const auto is_time = [](double ms) { return ms > 0 && is_sane(ms); };
  if (sample.roles.size() != sample.network.nodes.size() || kernels == 0 ||
      sample.kernel_ms.size() != kernels || sample.events.size() != kernels ||
      !std::ranges::all_of(sample.kernel_ms, is_sane) ||
      !std::ranges::all_of(sample.events, is_time) ||
      !std::ranges::all_of(
          std::array{sample.median_ms, sample.fastest_ms, sample.speed_ratio, sample.unit_ms},
          is_time))
    throw BadInput("its sample of {} does not fit that network", sample.model);
}

std::string first_difference(Settings before, Settings now) {
  Settings all = before;
  all.insert(now.begin(), now.end());
  const auto differs = [&](const auto& setting) {
    return before[setting.first] != now[setting.first];
  };
  const std::string name = std::ranges::find_if(all, differs)->first;
  return fmt::format("{} '{}', and not '{}'", name, before[name], now[name]);
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& predictor)
    : file_(predictor.string() + ".learning") {
  require_writable_file(file_);
  if (!exists(file_)) return;
  try {
    read();
  } catch (const std::exception& error) {
    throw BadInput("cannot resume from {}, so remove it to start afresh: {}", file_.string(),
                   error.what());
  }
}

void Checkpoint::read() {
  const MappedFile mapped(file_);
  const std::string_view text = mapped.bytes();
  if (text.empty()) return;
  whole_bytes_ = text.rfind('\n') + 1;
  const Row lines = split(text.substr(0, whole_bytes_), '\n');
  if (lines.size() < 3 || lines[0] != checkpoint_mark())
    throw BadInput("it is no checkpoint of this release");
  settings_ = parse_json(lines[1]);
  for (std::size_t i = 2; i + 1 < lines.size(); ++i) {
    const Json job = parse_json(lines[i]);
    spent_ = job.at("spent_ns");
    for (const Json& sample : job.at("samples")) samples_.push_back(sample);
  }
  for_each_index(samples_.size(), true, [&](std::size_t i) {
    samples_[i].describe();
    require_whole(samples_[i]);
  });
}

void Checkpoint::add(std::vector<Sample> samples, const Settings& settings, Duration spent) {
  if (whole_bytes_ == 0) {
    settings_ = settings;
    const std::string head = fmt::format("{}\n{}\n", checkpoint_mark(), json_text(settings));
    write_atomically(file_, head);
    whole_bytes_ = head.size();
  }
  if (settings != settings_) {
    throw BadInput("{} was begun with the {}: repeat its settings, or remove it to start afresh",
                   file_.string(), first_difference(settings_, settings));
  }
  const std::string line = json_text({{"spent_ns", spent}, {"samples", samples}}) + '\n';
  const FileDescriptor file(::open(file_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (file.get() < 0 || ::ftruncate(file.get(), static_cast<off_t>(whole_bytes_)) != 0 ||
      !write_all(file, line))
    throw Failure("cannot write {}: {}", file_.string(), system_error_text());
  whole_bytes_ += line.size();
  spent_ = spent;
  std::ranges::move(samples, std::back_inserter(samples_));
}

void Checkpoint::remove() const { std::filesystem::remove(file_); }

}  // namespace infermeter::predict
