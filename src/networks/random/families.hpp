#pragma once

#include "networks/random/draft.hpp"

// Each of these draws a whole network of its family, and returns the outputs.
namespace infermeter::networks::random {

using Family = std::vector<Value>(Draft& draft);

Family plain_network;
Family residual_network;
Family mobile_network;
Family branched_network;
Family cell_network;
Family dense_prediction;
Family transformer;
Family audio_network;

}  // namespace infermeter::networks::random
