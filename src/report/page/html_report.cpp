#include "base/json.hpp"
#include "base/system/files.hpp"
#include "report/page/page.hpp"

namespace infermeter {
namespace {

std::string part_named(const std::string& name) {
  return std::string(MappedFile(install_root() / "share" / "infermeter" / name).bytes());
}

// With no < in it, users' text cannot end the element that holds it.
std::string as_script_text(const Json& data) {
  std::string text;
  for (const char c : json_text(data)) text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

}  // namespace

// The template names each part in double braces.
std::string html_report(const std::vector<Record>& records, const std::string& title,
                        const std::optional<AccuracyTable>& accuracy) {
  Json data = page_data(records, accuracy);
  data["title"] = title;
  const std::string frame = part_named("page.html");
  std::string page;
  std::size_t done = 0;
  for (auto open = frame.find("{{"); open != std::string::npos; open = frame.find("{{", done)) {
    const std::size_t close = frame.find("}}", open);
    const std::string name = frame.substr(open + 2, close - open - 2);
    page += frame.substr(done, open - done);
    page += name == "data" ? as_script_text(data) : part_named(name);
    done = close + 2;
  }
  return page + frame.substr(done);
}

}  // namespace infermeter
