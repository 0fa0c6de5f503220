#include "predict/predictor.hpp"

#include "analysis/settings.hpp"
#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/system/output_file.hpp"

namespace infermeter::predict {
namespace {

constexpr const char* format_name = "infermeter predictor";
constexpr int format_version = 1;
constexpr std::size_t most_predictor_bytes = 20'000'000;

// The digest covers the values, and not the space between them, so an editor may have saved the
// file again.
std::string digest_of_content(const Json& content) { return digest_of({json_text(content)}); }

void require_version(const Json& document) {
  const Json& version = document.at("version");
  if (!version.is_number_unsigned() || version == 0)
    throw BadInput("it is damaged: it has no version");
  if (version > format_version) {
    throw BadInput(
        "it has the newer format {}, and this release reads format {}: upgrade infermeter, or "
        "learn the device again",
        json_text(version), format_version);
  }
}

}  // namespace

INFERMETER_DEFINE_JSON(Calibration, width, calm_share, calm_width)
INFERMETER_DEFINE_JSON(Predictor, settings, learned_at, held_out, calibration, kernels, space)

Settings settings_of(const Record& record) {
  const Platform& platform = record.platform;
  Settings settings{{"runtime", runtime_of(record)},
                    {"device", record.device},
                    {"cpu", platform.cpu},
                    {"architecture", platform.architecture},
                    {"cores", format_cores(platform.affinity)},
                    {"precision", record.precision},
                    {"threads", std::to_string(record.threads)},
                    {"options", options_of(record)},
                    {"variables", variables_of(record)},
                    {"limits", limits_of(record)},
                    {"clocks", record.method.pin_clocks ? "pinned" : ""},
                    {"power_mode", platform.power_mode.value_or("")}};
  for (const auto& [name, value] : record.runtime.settings) settings.try_emplace(name, value);
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

void save_predictor(const std::filesystem::path& file, const Predictor& predictor) {
  const Json content = predictor;
  Json document{
      {"format", format_name}, {"version", format_version}, {"digest", digest_of_content(content)}};
  document.update(content);
  write_output(file, FileKind::predictor, json_text(document) + '\n');
}

Predictor load_predictor(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  return naming(file.string(), [&] {
    const std::string_view text = without_byte_order_mark(mapped.bytes());
    if (!contains(text.substr(0, 100), format_name))
      throw BadInput(
          "it is no predictor, or a damaged one: `infermeter predict --learn FILE` makes one");
    if (text.size() > most_predictor_bytes) throw BadInput("it is above the limit of 20 MB");
    try {
      Json content = parse_json(text);
      require_version(content);
      const std::string digest = content.at("digest");
      for (const char* key : {"format", "version", "digest"}) content.erase(key);
      if (digest != digest_of_content(content))
        throw BadInput("it is damaged: its digest does not match");
      if (!content.contains("calibration")) throw BadInput("it is damaged: it has no intervals");
      return naming("it is damaged", [&] {
        Predictor predictor = content;
        const auto [width, calm_share, calm_width] = predictor.calibration;
        if (predictor.kernels.has_value() == predictor.space.has_value() || !is_sane(width) ||
            !is_sane(calm_width) || calm_share <= 0 || calm_share > 1)
          throw BadInput("it has learned nothing");
        predictor.kernels ? predictor.kernels->validate() : predictor.space.value().validate();
        return predictor;
      });
    } catch (const Json::exception&) {
      throw BadInput("it is damaged or cut short: copy it again, or learn the device again");
    }
  });
}

}  // namespace infermeter::predict
