#include "model/tensor_files/npy.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include <boost/regex/pending/unicode_iterator.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

// A file has a magic string, a version, the header's length, a Python dictionary as text, and the
// elements. See numpy.lib.format.
namespace infermeter {
namespace {

// Returns the text between `open` and `close` that follows a key of the dictionary.
std::string_view field(std::string_view text, std::string_view key, char open, char close) {
  const std::size_t first = text.find(open, text.find(':', text.find(key)));
  const std::size_t last = first == std::string_view::npos ? first : text.find(close, first + 1);
  if (last == std::string_view::npos) throw BadInput("its header has no {}", key);
  return text.substr(first + 1, last - first - 1);
}

NpyHeader parse_header(std::string_view text) {
  const std::string_view type = field(text, "descr", '\'', '\'');
  if (type == "|O") throw BadInput("it holds Python objects: save text with dtype=str");
  const auto item_size = type.size() > 2 ? parse_integer(type.substr(2)) : std::nullopt;
  if (!item_size || *item_size < 1 || *item_size > (1 << 24) || contains(text, "[")) {
    throw BadInput("its elements are not plain numbers or text");
  }
  NpyHeader header{type[0], type[1], *item_size * (type[1] == 'U' ? 4 : 1), contains(text, "True")};
  for (const std::string& part : split(field(text, "shape", '(', ')'), ',')) {
    if (part.empty()) continue;
    const auto size = parse_integer(part);
    if (!size || *size < 0) throw BadInput("its header has a damaged shape");
    header.shape.push_back(*size);
  }
  return header;
}

DType dtype_of(const NpyHeader& header) {
  static const std::map<char, std::string> families{
      {'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
  if (header.kind == 'U' || header.kind == 'S') return DType::string;
  if (header.kind == 'b' && header.item_bytes == 1) return DType::boolean;
  // NumPy describes the types of ml_dtypes in these two ways.
  if (header.kind == 'V' && header.item_bytes <= 2)
    return header.item_bytes == 2 ? DType::bfloat16 : DType::unknown;
  if (header.kind == 'f' && header.item_bytes == 1) return DType::float8_e5m2;
  const auto family = families.find(header.kind);
  const DType dtype = family == families.end()
                          ? DType::unknown
                          : dtype_named(family->second + std::to_string(header.item_bytes * 8));
  if (dtype == DType::unknown) {
    throw BadInput("its element type, {}{}, has no match in a model", header.kind,
                   header.item_bytes);
  }
  return dtype;
}

void swap_bytes(std::string& data, const NpyHeader& header) {
  const std::int64_t width = header.kind == 'U'   ? 4
                             : header.kind == 'c' ? header.item_bytes / 2
                             : header.kind == 'S' ? 1
                                                  : header.item_bytes;
  for (auto word = data.begin(); word != data.end(); word += width)
    std::reverse(word, word + width);
}

// Items are padded with zeros, and those of kind U are UTF-32.
std::string decode_text(std::string_view item, char kind) try {
  std::string text(item);
  if (kind == 'U') {
    std::u32string points(item.size() / 4, 0);
    std::memcpy(points.data(), item.data(), item.size());
    using Utf8 = boost::u32_to_u8_iterator<std::u32string::iterator, char>;
    text.assign(Utf8(points.begin()), Utf8(points.end()));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
} catch (const std::out_of_range&) {
  throw BadInput("its text is not Unicode");
}

}  // namespace

NpyHeader parse_npy_header(std::string_view bytes) {
  const std::size_t header_start = bytes.size() > 6 && bytes[6] == 1 ? 10 : 12;
  std::uint32_t header_size = 0;
  if (bytes.size() >= header_start) std::memcpy(&header_size, &bytes[8], header_start - 8);
  if (bytes.size() < header_start + header_size) throw BadInput("it is truncated in its header");
  NpyHeader header = parse_header(bytes.substr(header_start, header_size));
  header.length = header_start + header_size;
  return header;
}

std::string to_row_major(std::string_view data, const NpyHeader& header) {
  std::string rows(data.size(), '\0');
  const Shape& shape = header.shape;
  for (std::int64_t source = 0; source * header.item_bytes < std::ssize(data); ++source) {
    std::int64_t target = 0;
    std::int64_t rest = source;
    for (const std::int64_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    data.copy(&rows[target * header.item_bytes], header.item_bytes, source * header.item_bytes);
  }
  return rows;
}

Tensor parse_npy(std::string_view bytes) {
  const NpyHeader header = parse_npy_header(bytes);
  return decode_npy(header, bytes.substr(header.length));
}

Tensor decode_npy(const NpyHeader& header, std::string_view stored) {
  Tensor tensor{{"", dtype_of(header), header.shape}};
  const std::int64_t needed = header.stored_bytes();
  if (std::ssize(stored) < needed) {
    throw BadInput("it is truncated: its shape, {}, needs {} bytes and it has {}",
                   format_shape(header.shape), needed, stored.size());
  }
  stored = stored.substr(0, needed);
  std::string data = header.column_major ? to_row_major(stored, header) : std::string(stored);
  if (header.byte_order == '>') swap_bytes(data, header);
  if (tensor.spec.dtype != DType::string) {
    tensor.bytes = Blob(std::move(data));
    return tensor;
  }
  for (std::int64_t at = 0; at < needed; at += header.item_bytes) {
    tensor.strings.push_back(
        decode_text({&data[at], static_cast<std::size_t>(header.item_bytes)}, header.kind));
  }
  return tensor;
}

}  // namespace infermeter
