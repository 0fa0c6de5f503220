#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

// What tells some records apart: the model, and each setting that varies among them.
struct VaryingSettings {
  Row titles;
  std::vector<Row> rows;  // One for each record.

  explicit VaryingSettings(const std::vector<Record>& records);
  std::string label(std::size_t record) const;  // "resnet-18, batch 4"
  std::string label_without(std::size_t record, const Row& omitted_titles) const;
};

// As "onnxruntime 1.32.0, cpu, fp32, batch 1, 1 thread": those that all the records share.
std::string shared_settings(const std::vector<Record>& records);

// Each record's model by its name, with its path or its digest where one name has several.
Row model_labels(const std::vector<Record>& records);

std::string runtime_of(const Record& record);  // With its version and its tuning.
// The figures of untuned code say little of what its runtime can do.
bool is_untuned(const Record& record);
std::string machine_of(const Record& record);
std::string clocks_of(const Record& record);
std::string sizes_of(const Record& record);  // As "sequence=32 image=1x3x8x8".
std::string options_of(const Record& record);
std::string variables_of(const Record& record);
std::string limits_of(const Record& record);  // As "cpu0-3 1200 MHz, 1.5 cores".
std::string given_inputs_of(const Record& record);
std::string errors_of(const Record& record);  // Its own, and those of its passes.
std::string warning_codes(const Record& record);

}  // namespace infermeter
