#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "record/point.hpp"

namespace infermeter {

// Lists what --dim can set: the inputs' named dimensions, and the variables in their formulas.
std::vector<std::string> size_names(const std::vector<Port>& declared);

// Applies the point's --shape and --dim, the shapes of its input files, and the sizes that follow
// from those. What nothing decides stays open. Throws BadInput where they contradict the model or
// each other.
std::vector<Port> size_inputs(const std::vector<Port>& declared, const Point& point,
                              const std::map<std::string, Shape>& file_shapes);

// Opens the sizes that the point's shapes and files would change, in a format whose runtimes can
// resize.
std::vector<Port> opened_for(std::vector<Port> declared, const Point& point,
                             const std::map<std::string, Shape>& file_shapes);

// Throws BadInput, with the flags to add, unless every input can be fed and has a known shape.
void require_runnable(const std::vector<Port>& inputs);

}  // namespace infermeter
