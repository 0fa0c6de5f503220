#include <span>

#include "runtimes/openvino/ov_loaded_model.hpp"

namespace infermeter::openvino {
namespace {

// The C API gives the graph, and no way to read it, so `ov::serialize` is called by its symbol.
// That spells out the arguments' types, so a release in which they differ is refused.
template <typename Path>
void serialise(const Api& api, const char* path_symbols, const ov_model_t* model, const Path& xml) {
  using Function = void(const std::shared_ptr<const void>&, const Path&, const Path&, std::uint8_t);
  auto* function = api.library.function<Function>(fmt::format(
      "_ZN2ov9serializeERKSt10shared_ptrIKNS_5ModelEERKNSt{}_NS_4pass9Serialize7VersionE",
      path_symbols));
  // An ov_model_t holds nothing but that pointer.
  function(*reinterpret_cast<const std::shared_ptr<const void>*>(model), xml, Path(), 0);
}

// The name of an implementation ends in its type, as "jit_avx2_I8" and "brgemm_avx2_f32" do.
std::optional<std::string> precision_of(std::string_view implementation) {
  static const std::map<std::string, std::string> types{
      {"f32", "fp32"},  {"fp32", "fp32"}, {"f16", "fp16"}, {"fp16", "fp16"},
      {"bf16", "bf16"}, {"i8", "int8"},   {"u8", "int8"}};
  const auto type = types.find(lower_case(implementation.substr(implementation.rfind('_') + 1)));
  return type == types.end() ? std::nullopt : std::optional(type->second);
}

// Returns the first value of this attribute in OpenVINO's own XML, or "".
std::string attribute_in(std::string_view xml, std::string_view key) {
  const std::string start = fmt::format(R"( {}=")", key);
  if (!contains(xml, start)) return "";
  xml.remove_prefix(xml.find(start) + start.size());
  return std::string(xml.substr(0, xml.find('"')));
}

}  // namespace

Counters read_counters(const Api& api, const ov_infer_request_t* request, std::int64_t calls) {
  ov_profiling_info_list_t list{};
  api.check(api.infer_request_get_profiling_info(request, &list));
  Counters counters{.calls = calls};
  for (const ov_profiling_info_t& node : std::span(list.profiling_infos, list.size)) {
    counters.kernels.push_back(
        {.name = node.node_name, .op = node.node_type, .precision = precision_of(node.exec_type)});
    counters.mean_us.push_back(static_cast<double>(node.real_time));
  }
  api.profiling_info_list_free(&list);
  return counters;
}

KernelProfile profile_between(const Counters& before, const Counters& after) {
  const auto earlier = static_cast<double>(before.calls);
  const auto all = static_cast<double>(after.calls);
  ProfileWriter writer;
  writer.begin_call();
  for (std::size_t i = 0; i < after.kernels.size(); ++i) {
    // OpenVINO does not tell a node that is fused away from one that takes under a microsecond.
    if (after.mean_us[i] == 0) continue;
    const double total_us = after.mean_us[i] * all - before.mean_us.at(i) * earlier;
    writer.add(after.kernels[i], std::max(total_us / (all - earlier), 0.0));
  }
  return writer.finish(1);
}

ExecutedGraph runtime_graph(const Api& api, const ov_compiled_model_t* compiled) {
  const Owned<ov_model_t> model = api.make(api.model_free, [&](ov_model_t** made) {
    return api.compiled_model_get_runtime_model(compiled, made);
  });
  const TemporaryFolder folder;
  const std::filesystem::path xml = folder.path() / "graph.xml";
  if (std::stoi(api.build_number()) >= 2026) {
    serialise(api, "10filesystem7__cxx114pathESA", model.get(), xml);
  } else {
    serialise(api, "7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESD", model.get(),
              xml.string());
  }
  return {"openvino", Blob(std::string(MappedFile(xml).bytes()))};
}

// KV_CACHE_PRECISION holds only for the states that OpenVINO has fused with their attention.
DType state_type(const Api& api, const ov_compiled_model_t* compiled) {
  static const std::map<std::string, DType> types{
      {"f32", DType::float32}, {"f16", DType::float16}, {"bf16", DType::bfloat16},
      {"u8", DType::uint8},    {"i8", DType::int8},     {"u4", DType::uint4}};
  const ExecutedGraph graph = runtime_graph(api, compiled);
  const std::string_view xml = graph.bytes.view();
  const std::size_t state = xml.find(R"(type="MemoryInput")");
  if (state == std::string::npos) return DType::unknown;
  const std::string_view own = xml.substr(xml.rfind("<layer ", state));
  std::string type = attribute_in(own, "outputPrecisions");
  const std::string edge = fmt::format(R"(<edge from-layer="{}")", attribute_in(own, "id"));
  for (auto at = xml.find(edge); at != std::string::npos; at = xml.find(edge, at + 1)) {
    const std::string_view reader = xml.substr(
        xml.find(fmt::format(R"(<layer id="{}")", attribute_in(xml.substr(at), "to-layer"))));
    if (attribute_in(reader, "type") == "ScaledDotProductAttention")
      type = attribute_in(reader, "kv_cache_precision");
  }
  return types.contains(type) ? types.at(type) : DType::unknown;
}

}  // namespace infermeter::openvino
