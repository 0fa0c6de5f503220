#include "prepare/python_step.hpp"

#include "base/digest.hpp"
#include "base/system/child_process.hpp"
#include "base/units.hpp"
#include "runtimes/compile_cache.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

// Prefers the Python of the environment PREFIX/lib/python3.N/site-packages to the user's.
fs::path python_for(const fs::path& site_packages) {
  const fs::path python = (site_packages / "../../../bin/python3").lexically_normal();
  return exists(python) ? python : "python3";
}

Json ask(const PythonStep& step, const Json& request, const CompileSettings& settings) {
  const Duration timeout = settings.timeout;
  // Python runs isolated, so that a user's own onnx.py or the like is not imported.
  ChildProcess python(python_for(step.site_packages),
                      {"-I", install_root() / "lib" / "infermeter" / "preparation_step.py"});
  try {
    python.channel().send(json_text(request), timeout);
    Json reply = Json::parse(python.channel().receive(timeout));
    for (; reply.contains("progress"); reply = Json::parse(python.channel().receive(timeout)))
      settings.on_progress(reply["progress"], reply.at("text"));
    if (reply.contains("error")) throw Failure("{}", reply["error"].get<std::string>());
    return reply;
  } catch (const ChannelTimeout&) {
    throw Failure("timed out: {} did not finish within {} (--compile-timeout)", step.activity,
                  format_duration(timeout));
  } catch (const ChannelClosed&) {
    const std::string ending = python.reap();
    throw Failure("crashed during {}: Python {} after printing: {}", step.activity, ending,
                  python.last_log_line());
  }
}

// Returns nothing unless the file is the one that its notes describe.
std::optional<Json> cached_notes(const fs::path& file, const fs::path& notes) {
  Json json = Json::parse(read_text(notes), nullptr, false);
  if (!json.is_object() || !is_regular_file(file) ||
      json["digest"] != digest_of({MappedFile(file).bytes()}))
    return std::nullopt;
  return json;
}

}  // namespace

std::string wheels_in(const fs::path& site_packages) {
  std::string wheels;
  for (const fs::path& entry : entries_of(site_packages)) {
    if (entry.extension() == ".dist-info") wheels += entry.filename();
  }
  return wheels;
}

StepResult take_step(const PythonStep& step, const CompileSettings& settings,
                     Subject& subject) try {
  const fs::path& file = step.entry;
  const fs::path notes_file = fs::path(file).replace_extension(".json");
  make_private_folder(file.parent_path());
  auto lock = hold_cache_entry(file);
  auto notes_lock = hold_cache_entry(notes_file);
  if (const std::optional<Json> notes = cached_notes(file, notes_file)) {
    subject.missing["compile_ms"] = fmt::format("it came from the cache; {} had taken {}",
                                                step.activity, format_ms(notes->at("compile_ms")));
    return {{.path = file, .cache_lock = lock}, *notes};
  }
  // Another process may be making the same, so each works in a folder of its own.
  const TemporaryFolder work(file.parent_path());
  const auto work_lock = hold_cache_entry(work.path());
  const fs::path partial = work.path() / file.filename();
  Json request = step.request();
  request.update(
      {{"script", step.script}, {"output", partial}, {"site_packages", step.site_packages}});
  const Duration start = system_clock().now();
  Json notes = ask(step, request, settings);
  const double ms = to_ms(system_clock().now() - start);
  subject.compile_ms = subject.compile_ms.value_or(0) + ms;
  notes["compile_ms"] = ms;
  notes["digest"] = digest_of({MappedFile(partial).bytes()});
  write_atomically(work.path() / "notes", json_text(notes));
  lock = hold_cache_entry(partial);
  notes_lock = hold_cache_entry(work.path() / "notes");
  move_into_cache(partial, file);
  move_into_cache(work.path() / "notes", notes_file);
  trim_compile_cache();
  return {{.path = file, .cache_lock = lock}, notes};
} catch (const fs::filesystem_error& error) {
  throw_unwritable_cache(error);
}

}  // namespace infermeter
