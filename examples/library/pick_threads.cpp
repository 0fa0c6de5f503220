// Says whether a second thread makes a model faster on this machine.

#include <iostream>

#include <infermeter/infermeter.hpp>

int main(int argc, char** argv) try {
  const char* model = argc > 1 ? argv[1] : "squeezenet_v1.1";
  const auto results = infermeter::api::compare({{model}, {{"threads", "1,2"}, {"budget", "1s"}}});
  for (const infermeter::api::Point& point : results.points) {
    if (point.error) throw std::runtime_error(point.label + ": " + *point.error);
    std::cout << point.label << ": " << point.figures.at("median_ms") << " ms " << point.verdict
              << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
