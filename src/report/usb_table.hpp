#pragma once

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

// A row for each inference, after its own cells under `titles`.
std::string format_usb(const std::string& caption, const Row& titles,
                       const std::vector<std::pair<Row, UsbInference>>& inferences, Markup markup);

// Of the records that have such figures, after an empty line.
std::string format_model_usb(const std::vector<Record>& records, Markup markup);
std::string format_layer_usb(const std::vector<Record>& records, Markup markup);

}  // namespace infermeter
