#include "executors/ssh/board_install.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include <sys/utsname.h>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "remote/carried_file.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// An install is named by the digest of its listing, and is made of hard links to files that are
// named by theirs, so only changed files travel. A board that loses power may damage any of them,
// so each one's checksum is noted as it arrives, and checked before anything is started. Each end
// waits for the other's answer, since `head` may read ahead. The script has no apostrophe,
// backslash or exclamation mark.
constexpr std::string_view script = R"sh(set -e;
say() { echo "infermeter-board:" "$@"; };
checksum() { cksum < "$1" | tr " " -; };
checksums() { (cd "$1" && find bin lib -type f -perm -700 -exec cksum {} + | LC_ALL=C sort); };
libc=$(getconf GNU_LIBC_VERSION 2> /dev/null) || { ls /lib/ld-musl-* > /dev/null 2>&1 && libc=musl; } || :;
say $(uname -sm), $(getconf LONG_BIT 2> /dev/null), $libc; read install; cksum < /dev/null > /dev/null;
all=${INFERMETER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/infermeter}/installs; own=$all/$install;
(umask 077; mkdir -p "$all/files"); chmod 700 "$all";
if [ -x "$own/bin/infermeter-device" ] && [ "$(checksums "$own")" = "$(cat "$own/checksums")" ];
then say have; else
  new=$all/partial-$$; tidy() { rm -rf "$new"; }; trap tidy EXIT; trap "exit 1" HUP PIPE TERM;
  rm -rf "$new" "$own"; mkdir "$new"; say want;
  while read digest size name && [ "$size" ]; do
    file=$new/$name; mkdir -p "$(dirname "$file")";
    for kept in "$all/files/$digest"-*; do :; done;
    if [ -f "$kept" ] && [ "$kept" = "$all/files/$digest-$(checksum "$kept")" ];
    then ln "$kept" "$file"; else
      rm -f "$kept"; say want; head -c $size > "$file"; [ $(wc -c < "$file") -eq $size ];
      sync "$file" || :; ln "$file" "$all/files/$digest-$(checksum "$file")" || :;
    fi;
    chmod 700 "$file"; say have;
  done;
  [ "$digest" = end ]; checksums "$new" > "$new/checksums";
  [ -d "$own" ] || mv "$new" "$own"; say have;
fi;
"$own/bin/infermeter-device" ssh; exit $?)sh";

// A login script may print before any answer, and so may the jobs that it started.
std::string next_answer(Channel& shell, Duration timeout) {
  shell.skip_past("infermeter-board: ", timeout);
  constexpr std::size_t longest = 100;
  std::string line;
  while (!line.ends_with('\n') && line.size() < longest) line += shell.receive_bytes(1, timeout);
  return one_line(trimmed(line));
}

namespace fs = std::filesystem;
using Files = std::map<std::string, fs::path>;

// The first place where an install looks for runtimes.
constexpr std::string_view wheel_place = "lib/infermeter/python/lib/python3/site-packages/";

void add_matches(Files& files, const fs::path& site_packages, const std::string& pattern) {
  std::vector found{site_packages};
  for (const std::string& part : split(pattern, '/')) {
    for (const fs::path& folder : std::exchange(found, {})) {
      std::ranges::copy_if(
          entries_of(folder), std::back_inserter(found),
          [&](const fs::path& entry) { return matches(part, entry.filename().string()); });
    }
  }
  for (const fs::path& file : found)
    files[std::string(wheel_place) + file.lexically_relative(site_packages).string()] = file;
}

void add_runtime(Files& files, const RuntimeDeclaration& runtime, const fs::path& module,
                 const std::optional<fs::path>& site_packages) {
  files["lib/infermeter/" + runtime.name + ".json"] =
      fs::path(runtime.module).replace_extension(".json");
  if (!exists(module)) return;
  files["lib/infermeter/" + runtime.name + ".so"] = module;
  for (const std::string& pattern : runtime.board_files) {
    if (site_packages) add_matches(files, *site_packages, pattern);
  }
}

std::optional<fs::path> own_site_packages(const RuntimeDeclaration& runtime) {
  for (const fs::path& library : find_installs(runtime)) {
    if (library.parent_path().string().ends_with(runtime.wheel_folder))
      return site_packages_of(library, runtime);
  }
  return std::nullopt;
}

// A checkout, a wheel and `make install-aarch64` each have their place for it.
fs::path build_for(const std::string& architecture) {
  for (const fs::path& owner : {install_root(), install_root() / "share/infermeter",
                                user_folder("XDG_DATA_HOME", ".local/share")}) {
    fs::path root = owner / "boards" / architecture;
    if (!owner.empty() && exists(root / "bin" / "infermeter-device")) return root;
  }
  throw Failure("it is {}, and there are no programs for that{}", architecture,
                architecture == "aarch64" ? ": run `make install-aarch64` in a checkout"
                                          : "; a board needs a 64-bit Arm system");
}

// The answer is as in "Linux aarch64, 64, glibc 2.36". The kernel's architecture need not be that
// of the programs: 32-bit Raspberry Pi OS boots a 64-bit kernel.
std::string architecture_in(const std::string& answer) {
  Row parts =
      transformed(split(answer, ','), [](const auto& part) { return std::string(trimmed(part)); });
  parts.resize(3);
  const std::string& libc = parts[2];
  if (!answer.starts_with("Linux "))
    throw Failure("it runs {}, and infermeter needs Linux", parts[0]);
  if (parts[1] == "32") throw Failure("its programs are 32-bit, and a board needs a 64-bit system");
  if (libc == "musl" || (libc.starts_with("glibc 2.") && parse_integer(split(libc, '.')[1]) < 28))
    throw Failure("it has {}, and infermeter needs glibc 2.28 or later", libc);
  return split(parts[0], ' ').back();
}

// What a board needs, by its path in an install: the device's programs, the modules, and the CPU
// runtimes' libraries. Throws Failure.
Files files_for_board(const std::string& architecture) {
  utsname host{};
  uname(&host);
  const bool is_alike = architecture == host.machine;
  const fs::path root = is_alike ? install_root() : build_for(architecture);
  Files files;
  for (const char* program : {"bin/infermeter-device", "bin/infermeter-worker"})
    files[program] = root / program;
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (is_alike) {
      add_runtime(files, runtime, runtime.module, own_site_packages(runtime));
    } else {
      add_runtime(files, runtime, root / "lib/infermeter" / runtime.module.filename(),
                  root / wheel_place);
    }
  }
  return files;
}

}  // namespace

std::string board_command() { return fmt::format("sh -c '{}'", join(split(script, '\n'), " ")); }

void install_on_board(Channel& shell, Duration login_timeout, Duration timeout) {
  const auto files = files_for_board(architecture_in(next_answer(shell, login_timeout)));
  // A memory card is slow to read and to sync.
  const Duration card_timeout = timeout + std::chrono::minutes(1);
  const auto is_wanted = [&](const std::string& line) {
    shell.send_bytes(line + "\n", timeout);
    return next_answer(shell, card_timeout) == "want";
  };
  std::vector<std::string> listing;
  for (const auto& [name, path] : files) {
    const remote::CarriedFile file = remote::identify_file(path);
    listing.push_back(fmt::format("{} {} {}", file.digest, file.size, name));
  }
  if (!is_wanted(digest_of({join(listing)}))) return;
  auto line = listing.begin();
  for (const auto& [name, path] : files) {
    if (!is_wanted(*line++)) continue;
    const std::int64_t chunks = remote::identify_file(path).chunks();
    for (std::int64_t i = 0; i < chunks; ++i)
      shell.send_bytes(remote::read_chunk(path, i), timeout);
    next_answer(shell, card_timeout);
  }
  is_wanted("end");
}

}  // namespace infermeter
