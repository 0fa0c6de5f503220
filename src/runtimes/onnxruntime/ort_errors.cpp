#include "runtimes/onnxruntime/ort_loaded_model.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

// The rewrites are applied in order.
const std::vector<Rewrite> rewrites{
    {R"(^Load model from .*? failed: ?)", ""},
    {R"(^(Exception during (initialization|loading)|This is an invalid model)[:.] )", ""},
    // This drops a source location, with the C++ signature and template arguments that follow it.
    {R"((/\S+|\w+)\.(cc|h|cpp):\d+ ([^(.]*::[^(]*\(([^()]|\([^()]*\))*\)( const)?( \[with .*?\])?|\w+) )",
     ""},
    {R"(^.*Fatal error: (\S+?)\(-?\d+\) is not a registered function/op.*)",
     "it has no operator $1; name the library that has it with --option custom_ops=LIBRARY"},
    {R"(^.*No Op registered for (\S+) with domain_version of (\d+).*)",
     "it has no operator $1 in opset $2"},
    {R"(^.*Could not find an implementation for (\S+?)\((\d+)\) node with name '(.*?)'.*)",
     "it has no kernel for operator $1 at version $2 with these element types, in node '$3'"},
    {R"(^.*Failed to construct locale with name: ?([^:]+):.*)",
     "it needs the locale $1, which is not installed (on Debian: dpkg-reconfigure locales)"},
    {R"(Non-zero status code returned while running (\S+) node\. Name:'(.*?)' Status Message: )",
     "$1 node '$2': "},
    {R"(Failed to allocate memory for requested buffer of size (\d+))",
     "out of memory for a buffer of $1 bytes"},
    {R"(std::bad_alloc)", "out of memory"},
    {R"((, in)? node '')", ""},
    {R"((has no associated shape profiles provided).*)", "$1: add --option shape_profiles=0"},
};

}  // namespace

std::string explain(const std::string& message) { return rewritten(message, rewrites); }

}  // namespace infermeter::ort
