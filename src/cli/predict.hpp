#pragma once

#include <optional>

#include "base/json_fwd.hpp"
#include "cli/command_line.hpp"
#include "predict/predicting.hpp"

namespace infermeter::cli {

// Answers a session's request with the arguments of `predict --with`. `kept` holds the predictor
// from one request to the next. Without models, it only checks the predictor. Throws BadInput if
// the arguments or the predictor are wrong.
Json answer_prediction(const Arguments& arguments, std::optional<predict::OpenPredictor>& kept);

}  // namespace infermeter::cli
