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
};

// As "onnxruntime 1.32.0, cpu, fp32, batch 1, 1 thread": those that all the records share.
std::string shared_settings(const std::vector<Record>& records);

}  // namespace infermeter
