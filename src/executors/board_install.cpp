#include "executors/board_install.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "device/carried_file.hpp"
#include "executors/board_files.hpp"

namespace infermeter {
namespace {

// An install is named by the digest of its listing, and is made of hard links to files that are
// named by theirs, so only changed files travel. Each side waits for the other's answer, since
// `head` may read ahead. It has no apostrophe, backslash or exclamation mark.
constexpr std::string_view script = R"sh(set -e;
echo; echo infermeter-board $(uname -sm); read install;
all=${INFERMETER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/infermeter}/installs;
if [ -x "$all/$install/bin/infermeter-device" ]; then echo have; else
  new=$all/partial-$$; rm -rf "$new" "$all/$install"; mkdir -p "$all/files" "$new"; echo want;
  while read digest size name && [ "$size" ]; do
    file=$all/files/$digest;
    if [ -f "$file" ]; then :; else
      echo want; head -c $size > "$new/next"; [ $(wc -c < "$new/next") -eq $size ];
      chmod 755 "$new/next"; sync "$new/next" || :; mv -f "$new/next" "$file";
    fi;
    mkdir -p "$(dirname "$new/$name")"; ln "$file" "$new/$name"; echo have;
  done;
  [ "$digest" = end ]; [ -d "$all/$install" ] || mv "$new" "$all/$install"; echo have;
fi;
"$all/$install/bin/infermeter-device" ssh; exit $?)sh";

std::string next_line(Channel& shell, Duration patience) {
  constexpr std::size_t longest = 4096;
  std::string line;
  while (!line.ends_with('\n') && line.size() < longest) line += shell.receive_bytes(1, patience);
  return trimmed(line);
}

// A login script may print before it.
std::string system_of(Channel& shell, Duration patience) {
  constexpr std::string_view mark = "infermeter-board ";
  for (int lines = 0; lines < 1000; ++lines) {
    if (const std::string line = next_line(shell, patience); line.starts_with(mark))
      return one_line(line.substr(mark.size()));
  }
  throw Failure("its shell does not run the command that it is given");
}

}  // namespace

std::string board_command() { return fmt::format("sh -c '{}'", join(split(script, '\n'), " ")); }

void install_on_board(Channel& shell, Duration login_patience, Duration patience) {
  const auto files = files_for_board(system_of(shell, login_patience));
  const auto is_wanted = [&](const std::string& line) {
    shell.send_bytes(line + "\n", patience);
    return next_line(shell, patience) == "want";
  };
  std::vector<std::string> listing;
  for (const auto& [name, path] : files) {
    const device::CarriedFile file = device::identify_file(path);
    listing.push_back(fmt::format("{} {} {}", file.digest, file.size, name));
  }
  if (!is_wanted(digest_of({join(listing)}))) return;
  auto line = listing.begin();
  for (const auto& [name, path] : files) {
    if (!is_wanted(*line++)) continue;
    const std::int64_t chunks = device::identify_file(path).chunks();
    for (std::int64_t i = 0; i < chunks; ++i)
      shell.send_bytes(device::read_chunk(path, i), patience);
    next_line(shell, patience + std::chrono::minutes(1));  // A memory card is slow to sync.
  }
  is_wanted("end");
}

}  // namespace infermeter
