#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "record/record.hpp"

namespace infermeter {

// Something that may differ between records, and change their figures.
struct Setting {
  // Each of these says where the setting is shown.
  enum Use {
    in_tables = 1,    // It has a column where it varies.
    in_captions = 2,  // It is named where all the records share it.
    with_title = 4,   // A label has its title before its value, as in "batch 4".
    in_charts = 8,    // The page charts records apart that differ in it.
    of_machine = 16,  // A comparison of stored records lists it among what differed.
  };

  std::string title;
  std::function<std::string(const Record&)> value;
  int uses = 0;
};

// Returns the settings with that use, among them one for each further axis.
std::vector<Setting> settings_for(Setting::Use use);

// What tells some records apart: the model, and each setting that varies among them.
struct VaryingSettings {
  Row titles;
  std::vector<Row> rows;  // Each record has one.

  explicit VaryingSettings(const std::vector<Record>& records);
  // A label reads like "resnet-18, batch 4".
  std::string label(std::size_t record, const Row& omitted_titles = {}) const;
};

// What tells apart some records of one model: "cpu", or "openvino 2026.5.1, cpu".
Row setting_labels(const std::vector<Record>& records);

// As "onnxruntime 1.32.0, cpu, fp32, batch 1, 1 thread": those that all the records share.
std::string shared_settings(const std::vector<Record>& records);

// Each record's model by its name, with its path, commit or digest where one name has several. A
// model that was taken from git always has its commit.
Row model_labels(const std::vector<Record>& records);

std::string runtime_of(const Record& record);  // This has its version and its tuning.
// The figures of untuned code say little of what its runtime can do.
bool is_untuned(const Record& record);
std::string machine_of(const Record& record);
std::string clocks_of(const Record& record);
std::string sizes_of(const Record& record);  // As "sequence=32 image=1x3x8x8".
std::string options_of(const Record& record);
std::string variables_of(const Record& record);
std::string limits_of(const Record& record);  // As "cpu0-3 1200 MHz, 1.5 cores".
std::string given_inputs_of(const Record& record);
std::string errors_of(const Record& record);  // These are its own and its passes'.
std::string warning_codes(const Record& record);

}  // namespace infermeter
