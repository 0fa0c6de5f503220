#pragma once

#include <string>
#include <vector>

#include "predict/predictor.hpp"
#include "report/table.hpp"

// Predictions have words and fields of their own, so that none passes for a measurement.
namespace infermeter {

// Says what a predictor is for, and how well it did on the networks that were held out.
std::string format_predictor(const predict::Predictor& predictor, Markup markup);
Json json_of(const predict::Predictor& predictor);

// One prediction comes with its largest layers, and several as a table.
std::string format_predictions(const std::vector<predict::Prediction>& predictions,
                               const predict::Predictor& predictor, Markup markup);
Json json_of(const predict::Prediction& prediction);

// Returns a warning if the predictor hardly ranked the networks that were held out, and one if its
// machine was disturbed.
std::string format_weakness(const predict::Predictor& predictor);
// Returns a warning for each operator or size that some models have, and that was not learned.
std::string format_unknowns(const std::vector<predict::Prediction>& predictions);

}  // namespace infermeter
