#pragma once

#include <memory>
#include <string>

#include <llama.h>

#include "runtimes/support.hpp"

namespace infermeter::llama {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a function's name.
#define LLAMA_FUNCTION(name) decltype(&::name) name = library.function<decltype(::name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  SharedLibrary library;

  LLAMA_FUNCTION(llama_backend_init);
  LLAMA_FUNCTION(llama_log_set);
  LLAMA_FUNCTION(llama_print_system_info);
  LLAMA_FUNCTION(llama_model_default_params);
  LLAMA_FUNCTION(llama_context_default_params);
  LLAMA_FUNCTION(llama_model_load_from_file);
  LLAMA_FUNCTION(llama_model_free);
  LLAMA_FUNCTION(llama_model_n_layer);
  LLAMA_FUNCTION(llama_init_from_model);
  LLAMA_FUNCTION(llama_free);
  LLAMA_FUNCTION(llama_attach_threadpool);
  LLAMA_FUNCTION(llama_n_ctx_seq);
  LLAMA_FUNCTION(llama_n_batch);
  LLAMA_FUNCTION(llama_n_ubatch);
  LLAMA_FUNCTION(llama_n_threads);
  LLAMA_FUNCTION(llama_get_memory);
  LLAMA_FUNCTION(llama_memory_clear);
  LLAMA_FUNCTION(llama_decode);
  LLAMA_FUNCTION(llama_synchronize);
  LLAMA_FUNCTION(llama_get_logits);
  LLAMA_FUNCTION(llama_state_seq_get_size);
  LLAMA_FUNCTION(ggml_commit);
  LLAMA_FUNCTION(ggml_nelements);
  LLAMA_FUNCTION(ggml_op_desc);
  LLAMA_FUNCTION(ggml_type_name);
  LLAMA_FUNCTION(ggml_threadpool_params_default);
  LLAMA_FUNCTION(ggml_backend_load_all_from_path);
  LLAMA_FUNCTION(ggml_backend_dev_count);
  LLAMA_FUNCTION(ggml_backend_dev_get);
  LLAMA_FUNCTION(ggml_backend_dev_by_type);
  LLAMA_FUNCTION(ggml_backend_dev_name);
  LLAMA_FUNCTION(ggml_backend_dev_description);
  LLAMA_FUNCTION(ggml_backend_dev_backend_reg);
  LLAMA_FUNCTION(ggml_backend_reg_get_proc_address);

  // The CPU's backend may be a plugin, whose functions only it can name.
  template <typename Function>
  Function* of_cpu_backend(const char* name) const {
    return reinterpret_cast<Function*>(ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)),
        name));
  }
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Returns the library's version. Throws Failure unless it has the interface of the headers.
std::string require_known_build(const std::string& library);

// Returns a warning if the CPU has vector instructions that the build does not use.
std::optional<Warning> doubt_of_build(const std::string& system_info);

// This is llama.cpp's log callback. It keeps the errors, which the second returns and forgets.
void keep_errors(ggml_log_level level, const char* text, void* unused);
std::string take_errors();

}  // namespace infermeter::llama
