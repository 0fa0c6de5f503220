#include "base/machine/target.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

bool is_word(std::string_view text, std::string_view also) {
  return !text.empty() && text.size() <= 253 && text[0] != '-' &&
         std::ranges::all_of(text, [&](unsigned char c) {
           return std::isalnum(c) != 0 || also.find(static_cast<char>(c)) != std::string_view::npos;
         });
}

// Reads SCHEME://[USER[:PASSWORD]@]HOST[:PORT][/KEY]. Its errors never repeat the password, even if
// it was cut short at a comma and so stands where the port would.
Target parse_address(std::string rest) {
  Target target;
  if (const std::size_t at = rest.rfind('@'); at != std::string::npos) {
    const std::size_t colon = std::min(rest.find(':'), at);
    target.user = rest.substr(0, colon);
    if (colon < at) target.password = rest.substr(colon + 1, at - colon - 1);
    if (!is_word(target.user, "-_.@")) throw BadInput("'{}' is not a user's name", target.user);
    rest.erase(0, at + 1);
  }
  if (rest.ends_with('/')) rest.pop_back();
  if (const std::size_t slash = rest.find('/'); slash != std::string::npos) {
    target.key = rest.substr(slash + 1);
    rest.resize(slash);
  }
  if (const std::size_t colon = rest.rfind(':');
      colon != std::string::npos && !rest.ends_with(']')) {
    const std::int64_t port = parse_integer(rest.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535)
      throw BadInput("what follows the host is not a port from 1 to 65535");
    target.port = static_cast<int>(port);
    rest.resize(colon);
  }
  const bool is_ipv6 = rest.starts_with('[') && rest.ends_with(']');
  target.host = is_ipv6 ? rest.substr(1, rest.size() - 2) : rest;
  // The host is checked, since ssh may put it into a ProxyCommand, which a shell reads.
  if (!is_word(target.host, is_ipv6 ? ":." : "-_."))
    throw BadInput("'{}' is not a host's name", rest);
  return target;
}

std::pair<std::string, std::string> scheme_and_rest(const std::string& text) {
  const std::size_t end = text.find("://");
  if (end == std::string::npos) return {"", text};
  return {lower_case(text.substr(0, end)), text.substr(end + 3)};
}

void require_ssh_form(const Target& target) {
  if (!target.password.empty() || !target.key.empty())
    throw BadInput("an SSH target is ssh://[USER@]HOST[:PORT], without a password or a path");
}

void require_fleet_form(const Target& target) {
  if (!target.user.empty())
    throw BadInput(
        "a target is stored with its records, so give the fleet's credentials in NATS_USER and "
        "NATS_PASSWORD");
  if (target.key.empty()) throw BadInput("a fleet's target needs a key: fleet://HOST:PORT/KEY");
  require_fleet_key(target.key);
}

void require_tracker_form(const Target& target) {
  if (!target.user.empty() || !target.port)
    throw BadInput("a TVM target is tvm-rpc://HOST:PORT[/KEY]");
  if (!target.key.empty() && !is_word(target.key, "-_.:+"))
    throw BadInput("'{}' is not a tracker's key", target.key);
}

// Each scheme has its executor in executors/executor.cpp.
constexpr auto transports = std::to_array<Transport>({
    {.form = "local", .knows_hosts = true},
    {"ssh", "ssh://[USER@]HOST[:PORT]", require_ssh_form, true, true},
    {"fleet", "fleet[+tls]://HOST:PORT/KEY", require_fleet_form, true},
    {"fleet+tls", "", require_fleet_form, true, false, true},
    {"tvm-rpc", "tvm-rpc://HOST:PORT[/KEY]", require_tracker_form, false, false, false,
     "a TVM RPC server"},
});

// Lists the forms of a value of --on, for use in a sentence.
std::string target_forms() {
  std::vector<std::string> forms;
  for (const Transport& transport : transports) {
    if (!transport.form.empty()) forms.emplace_back(transport.form);
  }
  return fmt::format("{} and {}", join({forms.begin(), forms.end() - 1}), forms.back());
}

}  // namespace

const Transport& transport_of(const std::string& target) {
  const auto* found =
      std::ranges::find(transports, scheme_and_rest(target).first, &Transport::scheme);
  return found == transports.end() ? transports.front() : *found;
}

std::string Target::address() const {
  return fmt::format("{}{}", contains(host, ":") ? "[" + host + "]" : host,
                     port ? fmt::format(":{}", *port) : "");
}

bool Target::is_loopback() const {
  in_addr v4{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return host.starts_with("127.");
  return host == "::1" || lower_case(host) == "localhost";
}

Target parse_target(const std::string& text) {
  if (text == "local") return {};
  const auto [scheme, rest] = scheme_and_rest(text);
  const Transport& transport = transport_of(text);
  if (transport.scheme.empty()) {
    throw BadInput("unknown target '{}'; the forms are {}",
                   scheme.empty() ? text.substr(text.rfind('@') + 1) : scheme + "://",
                   target_forms());
  }
  Target target = parse_address(rest);
  target.needs_tls = transport.needs_tls;
  transport.require_form(target);
  return target;
}

Target parse_fleet_server(const std::string& text) {
  const auto [scheme, rest] = scheme_and_rest(trimmed(text));
  Target server = parse_address(rest);
  if (!has({"", "nats", "tls", "fleet", "fleet+tls"}, scheme) || !server.key.empty())
    throw BadInput("a fleet's server is nats://HOST:PORT or tls://HOST:PORT, without a key");
  server.needs_tls = scheme.ends_with("tls");
  return server;
}

void require_fleet_key(const std::string& key) {
  if (!is_word(key, "-_") || key.size() > 32)
    throw BadInput("'{}' is not a key: it takes up to 32 letters, digits, - and _", key);
}

std::string without_passwords(std::string text) {
  for (std::size_t start = text.find("://"); start != std::string::npos;
       start = text.find("://", start + 1)) {
    const std::size_t end = std::min(text.find(' ', start), text.find("://", start + 1));
    const std::size_t colon = text.find(':', start + 1);
    const std::size_t at = text.rfind('@', end);
    if (at != std::string::npos && colon < at) text.replace(colon + 1, at - colon - 1, "***");
  }
  return text;
}

}  // namespace infermeter
