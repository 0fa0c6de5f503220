#pragma once

#include "engine/choice/search.hpp"
#include "report/table.hpp"

namespace infermeter {

// Gives the choice and its gain, a table of the candidates, and the recipe.
std::string format_choice(const Choice& choice, const Goal& goal, Markup markup);

}  // namespace infermeter
