#include "runtimes/litert/litert_text.hpp"

#include <cstdint>
#include <limits>

#include "base/error.hpp"

namespace infermeter::litert {

std::string packed_text(const std::vector<std::string>& strings) {
  std::string bytes;
  const auto add = [&](std::size_t number) {
    if (number > std::numeric_limits<std::int32_t>::max())
      throw Failure("a tensor of text is past LiteRT's limit of 2 GiB");
    const auto narrow = static_cast<std::int32_t>(number);
    bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
  };
  add(strings.size());
  std::size_t place = (strings.size() + 2) * sizeof(std::int32_t);
  add(place);
  for (const std::string& element : strings) add(place += element.size());
  for (const std::string& element : strings) bytes += element;
  return bytes;
}

std::vector<std::string> unpacked_text(std::string_view bytes) {
  const auto number_at = [&](std::size_t index) {
    std::uint32_t number = 0;
    const std::size_t place = index * sizeof number;
    if (place + sizeof number <= bytes.size())
      bytes.copy(reinterpret_cast<char*>(&number), sizeof number, place);
    if (number > bytes.size()) throw Failure("it gave a damaged tensor of text");
    return number;
  };
  std::vector<std::string> strings;
  for (std::size_t i = 1; i <= number_at(0); ++i)
    strings.emplace_back(bytes.substr(number_at(i), number_at(i + 1) - number_at(i)));
  return strings;
}

}  // namespace infermeter::litert
