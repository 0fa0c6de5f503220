#include "analysis/accuracy_names.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"

namespace infermeter {

bool names_an_error(const std::string& title) {
  std::string words = lower_case(title);
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  static const std::vector<std::string> errors{
      "bpc",   "cer", "drop", "eer", "epe", "err", "fid", "inaccuracy", "lower",
      "lpips", "mae", "mape", "mse", "nll", "nme", "ppl", "rmse",       "wer"};
  const auto is_in_title = [&](const char* part) { return contains(lower_case(title), part); };
  return std::ranges::any_of(std::array{"error", "loss", "misclass", "perplexity", "↓"},
                             is_in_title) ||
         std::ranges::any_of(split(words, ' '), [](const auto& word) { return has(errors, word); });
}

std::string data_set_in(const std::string& text) {
  std::string word = lower_case(text);
  std::erase_if(word, [](unsigned char c) { return std::isalnum(c) == 0; });
  std::string found;
  for (const std::string_view name : {"cifar100", "cifar10", "imagenet16"}) {
    const std::size_t at = word.find(name);
    if (at == std::string::npos) continue;
    if (!found.empty()) return "";
    found = name;
    word.erase(at, name.size());
  }
  return found;
}

std::string data_set_of(const Record& record) {
  if (!record.model.architecture) return "";
  const std::string named = data_set_in(split(record.model.name, ':').front());
  return named.empty() ? "cifar10" : named;
}

std::vector<std::string> names_for_model(const Record& record) {
  namespace fs = std::filesystem;
  const std::string& name = record.model.name;
  std::vector<std::string> names;
  if (contains(record.requested.model, "/")) names.push_back(record.requested.model);
  if (record.model.path) {
    const fs::path file = fs::path(*record.model.path).replace_filename(name);
    const std::string path = file;
    const std::size_t ending = file.extension().string().size();
    for (std::size_t start = 0; start < path.size(); start = path.find('/', start) + 1) {
      names.push_back(path.substr(start));
      names.push_back(path.substr(start, path.size() - ending - start));
      if (path.find('/', start) == std::string::npos) break;
    }
  }
  names.push_back(name);
  if (record.model.architecture)
    names.insert(names.end(), {*record.model.architecture, name.substr(name.find(':') + 1)});
  std::ranges::transform(names, names.begin(), lower_case);
  return names;
}

}  // namespace infermeter
