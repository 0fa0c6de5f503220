#include "plan/plan_file.hpp"

#include <algorithm>

#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "plan/axes.hpp"
#include "prepare/git/checkout.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_bytes = 10'000'000;
constexpr std::size_t most_settings = 5'000;

toml::table parse_plan(const fs::path& file) {
  const MappedFile mapped(file);
  if (mapped.bytes().size() > most_bytes)
    throw BadInput("{} is above the limit of 10 MB for a plan", file.string());
  try {
    require_plan_within_limits(mapped.bytes());
    return toml::parse(mapped.bytes());
  } catch (const BadInput& error) {
    throw BadInput("{}, {}", file.string(), error.what());
  } catch (const toml::parse_error& error) {
    throw BadInput("{}, line {}: {}; a plan is TOML in UTF-8, with text in quotes", file.string(),
                   error.source().begin.line, error.description());
  }
}

toml::table::iterator stages_in(toml::table& table) {
  auto member = table.begin();
  while (member != table.end() && !has({"stage", "stages"}, lower_case(member->first.str())))
    ++member;
  return member;
}

class PlanReader {
 public:
  PlanReader(const fs::path& file, const Row& keys, const Row& flags)
      : file_(file), keys_(keys), flags_(flags) {}

  std::vector<PlanEntry> read(const toml::table& plan, const toml::node* left_out = nullptr) {
    std::vector<std::string> seen;
    for (const auto& [name, node] : in_file_order(plan)) {
      if (node == left_out) continue;
      const std::string place = place_of(node->source());
      const std::string key = naming(place, [&, name = name] { return key_for(name); });
      if (has(seen, key)) throw BadInput("{}: '{}' is set twice", place, key);
      seen.push_back(key);
      add(key, "", *node);
    }
    return std::exchange(entries_, {});
  }

 private:
  using Members = std::vector<std::pair<std::string, const toml::node*>>;

  static Members in_file_order(const toml::table& table) {
    Members members;
    for (const auto& [name, node] : table) members.emplace_back(name.str(), &node);
    std::ranges::sort(members, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    return members;
  }

  std::string place_of(const toml::source_region& region) const {
    return fmt::format("{}, line {}", file_.string(), region.begin.line);
  }

  std::string key_for(const std::string& name) const {
    std::string key = singular_key(lower_case(trimmed(name)));
    std::ranges::replace(key, '_', '-');
    if (has(keys_, key)) return key;
    if (has(flags_, "--" + key))
      throw BadInput("a plan cannot give '{0}': put --{0} on the command line", key);
    throw BadInput("unknown key '{}'{}; the keys are {}", name, suggestion(key, keys_),
                   join(keys_));
  }

  std::string text_of(const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    throw BadInput("{}: this needs text in quotes, a number, or a list of them",
                   place_of(node.source()));
  }

  // `name` is the path of the tables between the key and the node.
  void add(const std::string& key, const std::string& name, const toml::node& node) {
    const toml::array* list = node.as_array();
    if (list != nullptr && list->empty() && key != "tag" && key != "exclude") {
      throw BadInput("{}: the list of '{}' is empty", place_of(node.source()), key);
    }
    if (list != nullptr && key == "shape" && list->is_homogeneous(toml::node_type::integer)) {
      std::vector<std::string> sizes;
      for (const toml::node& size : *list) sizes.push_back(text_of(size));
      emit(key, name, join(sizes, "x"), node);
    } else if (list != nullptr) {
      for (const toml::node& item : *list) add(key, name, item);
    } else if (node.is_table() && key == "exclude") {
      emit(key, "", join(conditions_of("", node), ","), node);
    } else if (node.is_table()) {
      for (const auto& [member, value] : in_file_order(*node.as_table())) {
        require_own(key, member, *value);
        add(key, name.empty() ? member : fmt::format("{}.{}", name, member), *value);
      }
    } else {
      emit(key, name, text_of(node), node);
    }
  }

  // In TOML, a key that follows a table's heading belongs to that table.
  void require_own(const std::string& key, const std::string& member,
                   const toml::node& node) const {
    if (!has({"dim", "shape", "option", "input"}, key)) {
      throw BadInput("{}: '{}' takes a value or a list, not a table", place_of(node.source()), key);
    }
    if (key == "option" && has(keys_, singular_key(lower_case(member)))) {
      throw BadInput("{}: '{}' belongs before the first [table]", place_of(node.source()), member);
    }
  }

  std::vector<std::string> conditions_of(const std::string& axis, const toml::node& node) const {
    std::vector<std::string> conditions;
    const auto take = [&](const std::string& name, const toml::node& part) {
      for (std::string& condition : conditions_of(name, part))
        conditions.push_back(std::move(condition));
    };
    if (const auto* table = node.as_table()) {
      for (const auto& [member, value] : in_file_order(*table))
        take(axis.empty() ? member : fmt::format("{}.{}", axis, member), *value);
    } else if (const auto* list = node.as_array()) {
      for (const toml::node& item : *list) take(axis, item);
    } else {
      conditions.push_back(axis + "=" + text_of(node));
    }
    if (conditions.empty()) throw BadInput("{}: this names no value", place_of(node.source()));
    return conditions;
  }

  void emit(const std::string& key, const std::string& name, const std::string& value,
            const toml::node& node) {
    const std::string place = place_of(node.source());
    const std::string text = name.empty() ? value : name + "=" + value;
    naming(place, [&] {
      count(key, text);
      entries_.push_back({key, with_paths(key, text), place});
    });
  }

  // One name may stand for a whole search space.
  void count(const std::string& key, const std::string& text) {
    if (key != "model" && ++settings_ > most_settings)
      throw BadInput("this is above a plan's limit of {} values besides models", most_settings);
    if (key == "model") models_ += std::ssize(networks::expand_name(text));
    if (models_ > most_points)
      throw BadInput("this is above a plan's limit of {} networks", most_points);
  }

  std::string with_paths(const std::string& key, const std::string& text) const {
    const auto placed = [&](const std::string& path) {
      return (file_.parent_path() / path).string();
    };
    if (key == "model" && git::is_git_name(text)) return text;
    if (has({"db", "data"}, key) || (key == "model" && networks::expand_name(text).empty()))
      return placed(text);
    if (key != "input" && key != "labels") return text;
    // An input's name and its file's may both have an =, so the first file that is there counts.
    for (std::size_t start = 0; start < text.size();
         start = std::min(text.find('=', start), text.size()) + 1) {
      const std::string file = placed(trimmed(text.substr(start)));
      if (std::error_code unreadable; fs::is_regular_file(file, unreadable))
        return text.substr(0, start) + file;
    }
    const std::size_t start = text.rfind('=') + 1;
    const std::string value = trimmed(text.substr(start));
    const bool is_path = !parse_number(value) && !has({"true", "false"}, lower_case(value));
    return is_path ? text.substr(0, start) + placed(value) : text;
  }

  const fs::path& file_;
  const Row& keys_;
  const Row& flags_;
  std::int64_t models_ = 0;
  std::size_t settings_ = 0;
  std::vector<PlanEntry> entries_;
};

}  // namespace

std::vector<PlanEntry> read_plan(const fs::path& file, const Row& keys, const Row& flags) {
  return PlanReader(file, keys, flags).read(parse_plan(file));
}

bool has_stages(const fs::path& file) {
  toml::table table = parse_plan(file);
  return stages_in(table) != table.end();
}

std::vector<std::vector<PlanEntry>> read_stages(const fs::path& file, const fs::path& named,
                                                const Row& keys) {
  toml::table table = parse_plan(file);
  const auto found = stages_in(table);
  const toml::array* tables = found == table.end() ? nullptr : found->second.as_array();
  if (tables == nullptr || !tables->is_array_of_tables())
    throw BadInput(
        "{} has no [[stage]] table, with double brackets, as a pipeline has for each model{}",
        named.string(), found == table.end() ? "; a plan is for `sweep`" : "");
  const Row no_flags;
  PlanReader reader(named, keys, no_flags);
  const std::vector<PlanEntry> shared = reader.read(table, tables);
  const auto setting_of = [](const PlanEntry& entry) {
    const bool is_named =
        has({"dim", "shape", "option", "input"}, entry.key) && contains(entry.value, "=");
    return is_named ? entry.key + "." + split(entry.value, '=')[0] : entry.key;
  };
  std::vector<std::vector<PlanEntry>> stages;
  for (const toml::node& stage : *tables) {
    const std::vector<PlanEntry> own = reader.read(*stage.as_table());
    std::ranges::copy_if(shared, std::back_inserter(stages.emplace_back(own)),
                         [&](const PlanEntry& entry) {
                           return std::ranges::count(own, setting_of(entry), setting_of) == 0;
                         });
    if (std::ranges::count(stages.back(), "model", &PlanEntry::key) != 1)
      throw BadInput("{}, line {}: a stage needs one model", named.string(),
                     stage.source().begin.line);
  }
  return stages;
}

}  // namespace infermeter
