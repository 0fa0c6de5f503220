#pragma once

#include "model/pieces.hpp"
#include "prepare/preparer.hpp"
#include "record/record.hpp"

namespace infermeter {

// The host's part in timing layers as models of their own. All subjects are of one model and one
// set of inputs.
class Isolation {
 public:
  // Runs the whole model here, on its reference runtime, for the values that pass between the
  // pieces. Throws Failure.
  Isolation(const Subject& first, const Method& method, Preparer& preparer, const Platform& target);

  // As 000_Conv.onnx and so on. They pass their tensors on by name.
  void save(const std::filesystem::path& folder);
  void add_pieces(Subject& subject, const CompileSettings& settings) const;
  // Names the records' layers, and finds the best record for each.
  void finish(std::vector<Record>& records, const std::vector<std::string>& labels) const;

 private:
  struct Cut {
    Piece piece;
    Artefact file;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::optional<std::string> saved_as;
  };
  Isolation(const Subject& first, const Method& method, const ResolvedModel& resolved,
            const Platform& target);
  static void make_edges_unsigned(Cut& cut, const std::set<std::string>& tensors);

  Flow flow_;
  std::string format_;
  std::string architecture_;
  std::vector<Cut> cuts_;
};

}  // namespace infermeter
