#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/files.hpp"
#include "base/system/output_file.hpp"
#include "base/text.hpp"
#include "model/model.hpp"
#include "networks/networks.hpp"
#include "plan/axes.hpp"
#include "plan/plan_file.hpp"
#include "prepare/git/checkout.hpp"
#include "remote/model_dependencies.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

[[noreturn]] void refuse_in_plan(const std::string& what) {
  throw BadInput("a plan cannot give {}: put it on the command line", what);
}

bool is_plain_word(const std::string& text) {
  return std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-+./:", std::string(1, static_cast<char>(c)));
  });
}

// A TVM target in JSON can also carry flags for LLVM, some of which name files.
bool describes_only_hardware(const Json& value) {
  static const std::vector<std::string> fields{"arch",
                                               "device",
                                               "host",
                                               "keys",
                                               "kind",
                                               "mabi",
                                               "mattr",
                                               "max_num_threads",
                                               "max_shared_memory_per_block",
                                               "max_threads_per_block",
                                               "mcpu",
                                               "mfloat-abi",
                                               "model",
                                               "mtriple",
                                               "num-cores",
                                               "thread_warp_size"};
  if (value.is_string()) return is_plain_word(value.get<std::string>());
  if (!value.is_structured()) return true;
  for (auto part = value.begin(); part != value.end(); ++part) {
    if ((value.is_object() && !has(fields, part.key())) || !describes_only_hardware(*part))
      return false;
  }
  return true;
}

bool is_harmless_value(const std::string& value) try {
  return value.starts_with('{') ? describes_only_hardware(parse_json(value)) : is_plain_word(value);
} catch (const Json::exception&) {
  return false;
}

void require_harmless_options(const std::string& text) {
  std::vector<std::string> patterns;
  for (const RuntimeDeclaration& runtime : declared_runtimes())
    patterns.insert(patterns.end(), runtime.harmless_options.begin(),
                    runtime.harmless_options.end());
  Axes axes;
  axes.add("option", text);
  for (const auto& option : axes.by_key("option")) {
    const std::string& key = option.first;
    const auto covers = [&](const std::string& pattern) { return matches(pattern, key); };
    if (std::ranges::none_of(patterns, covers)) {
      refuse_in_plan(fmt::format("option '{}'{}, which may name a file, a library or a program",
                                 key, suggestion(key, patterns)));
    }
    if (!std::ranges::all_of(option.second, is_harmless_value))
      refuse_in_plan(fmt::format("this value of option '{}', which is more than a name", key));
  }
}

// A runtime goes by a file's contents, whatever its name.
void require_no_code(const std::filesystem::path& model, const std::string& name) {
  if (!is_regular_file(model)) return;
  const MappedFile file(model);
  const std::optional<FileKind> kind = kind_of_file(file.bytes());
  const bool is_ort = file.bytes().size() > 8 && file.bytes().substr(4, 4) == "ORTM";
  if (kind == FileKind::library || (is_ort && contains(file.bytes(), "EPContext")) ||
      lower_case(model.extension().string()) == ".tar" ||
      remote::dependencies_of(file.bytes()).has_compiled_code)
    refuse_in_plan(name + ", which is compiled code");
}

// Git runs the filters of the repository that an absolute path leads to.
void require_plain_model(const std::string& name) {
  if (!git::is_git_name(name)) return require_no_code(model_file_at(name), model_file_at(name));
  if (contains(name, ":/")) refuse_in_plan("a model from another repository");
  require_no_code(git::check_out(name).file, name);
}

// A transport that knows hosts is told to refuse a stranger. The others cannot tell one.
void require_trusted(const std::string& target) {
  const bool is_loopback = parse_target(target).is_loopback();
  if (!transport_of(target).knows_hosts && !is_loopback)
    refuse_in_plan("a server on another machine, which would get your models and credentials");
}

// The path may lead through links, and SQLite creates the file that a link to nothing names.
void require_beside(const std::filesystem::path& store, const std::filesystem::path& plan) {
  std::error_code error;
  const std::filesystem::path place = weakly_canonical(absolute(store), error);
  const std::filesystem::path way =
      place.lexically_relative(canonical(absolute(plan).parent_path()));
  if (error || way.empty() || *way.begin() == ".." || is_symlink(place) ||
      std::ranges::count(store, "..") > std::ranges::count(plan, ".."))
    refuse_in_plan("a store outside its own folder");
}

}  // namespace

void require_harmless(const PlanEntry& entry, const std::filesystem::path& plan) {
  if (entry.key == "option") require_harmless_options(entry.value);
  if (entry.key == "db") require_beside(entry.value, plan);
  if (entry.key == "model" && networks::expand_name(entry.value).empty())
    require_plain_model(entry.value);
  for (const std::string& item : split(entry.value, ',')) {
    const std::vector<std::string> parts = split(lower_case(item), '=');
    if (entry.key == "runtime" && parts.size() > 1 && (parts.size() > 2 || parts[1] != "all"))
      refuse_in_plan("a runtime's library");
    if (entry.key == "on" && !item.empty()) require_trusted(item);
  }
}

}  // namespace infermeter
