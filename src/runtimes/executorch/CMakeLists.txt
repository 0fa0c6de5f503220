set(headers ${INFERMETER_SITE_PACKAGES}/executorch/include)
infermeter_runtime_module(executorch NEEDS ${headers})
if(TARGET executorch)
  target_include_directories(executorch SYSTEM PRIVATE ${headers}
                             ${headers}/executorch/runtime/core/portable_type/c10)
  target_compile_definitions(executorch PRIVATE C10_USING_CUSTOM_GENERATED_MACROS
                             ET_EVENT_TRACER_ENABLED)
endif()
