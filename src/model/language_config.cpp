#include "model/language_config.hpp"

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter {
namespace {

void take_first(std::optional<std::int64_t>& fact, const Json& config, const Row& pointers) {
  for (const std::string& path : pointers) {
    const Json::json_pointer pointer(path);
    if (!config.contains(pointer) || !config[pointer].is_number_integer() || config[pointer] <= 0)
      continue;
    fact = config[pointer].get<std::int64_t>();
    return;
  }
}

}  // namespace

// A model hub keeps ONNX files in a folder below their configuration.
LanguageFacts read_language_config(const std::filesystem::path& model) {
  std::filesystem::path folder = model.parent_path();
  const auto is_there = [&](const std::string& name) { return exists(folder / name); };
  if (folder.filename() == "onnx" && std::ranges::none_of(language_config_files, is_there))
    folder = folder.parent_path();
  LanguageFacts facts;
  for (const std::string& name : language_config_files) try {
      if (!is_there(name)) continue;
      const Json config = parse_json(MappedFile(folder / name).bytes());
      take_first(facts.context, config,
                 {"/model/context_length", "/max_position_embeddings", "/n_positions"});
      take_first(facts.vocabulary, config, {"/model/vocab_size", "/vocab_size"});
      take_first(facts.head_size, config, {"/model/decoder/head_size", "/head_dim"});
    } catch (const Json::exception& error) {
      throw BadInput("{} is not JSON: {}", (folder / name).string(), error.what());
    }
  return facts;
}

}  // namespace infermeter
