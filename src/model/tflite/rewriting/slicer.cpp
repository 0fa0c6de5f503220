#include "base/error.hpp"
#include "model/tflite/rewriting/writer.hpp"

namespace infermeter::tflite_format {
namespace {

class TfliteSlicer final : public Slicer {
 public:
  TfliteSlicer(const std::filesystem::path& file, const std::optional<std::string>& signature)
      : file_(file),
        network_(parse_network(file_.bytes(), signature)),
        main_(network_.graphs[network_.main]) {
    for (const int input : main_.inputs) inputs_[main_.values[input].declared.name] = input;
    for (const Node& node : main_.nodes) {
      for (const int output : node.outputs) results_[main_.values[output].declared.name] = output;
    }
  }

  MemoryFile tapped(const std::vector<std::string>& outputs) const override {
    Part part = whole_graph(network_, network_.main);
    part.outputs.clear();
    for (const std::string& name : outputs) part.outputs.push_back(results_.at(name));
    return write_part(file_.bytes(), network_, part);
  }

  MemoryFile cut(const Piece& piece, const std::vector<TensorSpec>& inputs,
                 const std::vector<TensorSpec>& outputs) const override {
    Part part{network_.main, piece.nodes};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      part.inputs.push_back((piece.inputs[i].producer ? results_ : inputs_).at(inputs[i].name));
      part.shapes[part.inputs.back()] = inputs[i].shape;
    }
    for (const TensorSpec& output : outputs) {
      part.outputs.push_back(results_.at(output.name));
      part.shapes[part.outputs.back()] = output.shape;
    }
    return write_part(file_.bytes(), network_, part);
  }

 private:
  MappedFile file_;
  Network network_;
  const Subgraph& main_;
  std::map<std::string, int> inputs_;
  std::map<std::string, int> results_;
};

}  // namespace

std::unique_ptr<Slicer> open_slicer(const std::filesystem::path& file,
                                    const std::optional<std::string>& signature) {
  return std::make_unique<TfliteSlicer>(file, signature);
}

std::optional<MemoryFile> signature_alone(const std::filesystem::path& file,
                                          const std::string& signature) {
  const MappedFile mapped(file);
  const Network network = parse_network(mapped.bytes(), signature);
  if (network.signatures.size() == 1 && network.main == 0) return std::nullopt;
  if (mapped.bytes().size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    throw Failure("this runtime needs a copy of the signature, and the limit for that is 2 GiB");
  return write_part(mapped.bytes(), network, whole_graph(network, network.main));
}

}  // namespace infermeter::tflite_format
