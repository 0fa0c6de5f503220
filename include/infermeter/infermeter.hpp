#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// The engine behind the command `infermeter`, for a C++17 program. Models run in worker processes,
// which end with the thread that called. Only one thread may call at a time.
#pragma GCC visibility push(default)
namespace infermeter::api {

struct Request {
  // Each is a model's file, or a built-in network.
  std::vector<std::string> models;
  // Each is one of the command's flags without its dashes, and its value: {"batch", "1,4"}. A flag
  // that takes no value is given "true".
  std::vector<std::pair<std::string, std::string>> options;
};

// The result for one combination of a model and settings.
struct Point {
  std::string label;                 // This tells it from the other points, as "net.onnx, batch 4".
  std::optional<std::string> error;  // The point, or a pass of it, failed.
  // These are the numbers that it has, by their columns in an export, such as "median_ms".
  std::map<std::string, double> figures;
  std::optional<double> ratio;  // In a comparison, this is its latency over its baseline's.
  std::string verdict;          // With a ratio, this is "same", "slower", "faster" or "unsure".
};

enum class Gate { passed, undecided, failed };

struct Results {
  std::vector<Point> points;
  Gate gate = Gate::passed;  // This is the worst result of the gates that the options set.
  std::string findings;      // Each gate that did not pass has a line here, which says why.
  std::string json;          // This is what the command prints with --json.
};

// The request is wrong, and nothing was measured. Any other fault is a std::runtime_error.
class BadRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These do what the commands of their names do, and keep the records in the store. A point that
// fails is a result, and not an exception.
Results run(const Request& request);
Results compare(const Request& request);
Results sweep(const Request& request);

}  // namespace infermeter::api
#pragma GCC visibility pop
