#include "base/machine/target.hpp"

#include <arpa/inet.h>

#include <algorithm>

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

// SCHEME://[USER[:PASSWORD]@]HOST[:PORT][/KEY]. Its errors never repeat the password, even if it
// was cut short at a comma and so stands where the port would.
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
  // ssh may put it into a ProxyCommand, which a shell reads.
  if (!is_word(target.host, is_ipv6 ? ":." : "-_."))
    throw BadInput("'{}' is not a host's name", rest);
  return target;
}

std::pair<std::string, std::string> scheme_and_rest(const std::string& text) {
  const std::size_t end = text.find("://");
  if (end == std::string::npos) return {"", text};
  return {lower_case(text.substr(0, end)), text.substr(end + 3)};
}

}  // namespace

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
  if (!has({"ssh", "fleet", "fleet+tls", "tvm-rpc"}, scheme)) {
    throw BadInput(
        "unknown target '{}'; the forms are local, ssh://[USER@]HOST[:PORT], "
        "fleet[+tls]://HOST:PORT/KEY and tvm-rpc://HOST:PORT[/KEY]",
        scheme.empty() ? text.substr(text.rfind('@') + 1) : scheme + "://");
  }
  Target target = parse_address(rest);
  if (scheme == "ssh") {
    target.kind = Target::Kind::ssh;
    if (!target.password.empty() || !target.key.empty())
      throw BadInput("an SSH target is ssh://[USER@]HOST[:PORT], without a password or a path");
  } else if (scheme.starts_with("fleet")) {
    target.kind = Target::Kind::fleet;
    target.needs_tls = scheme != "fleet";
    if (!target.user.empty())
      throw BadInput(
          "a target is stored with its records, so give the fleet's credentials in NATS_USER and "
          "NATS_PASSWORD");
    if (target.key.empty()) throw BadInput("a fleet's target needs a key: fleet://HOST:PORT/KEY");
    require_fleet_key(target.key);
  } else {
    target.kind = Target::Kind::tvm_rpc;
    if (!target.user.empty() || !target.port)
      throw BadInput("a TVM target is tvm-rpc://HOST:PORT[/KEY]");
    if (!target.key.empty() && !is_word(target.key, "-_.:+"))
      throw BadInput("'{}' is not a tracker's key", target.key);
  }
  return target;
}

Target parse_fleet_server(const std::string& text) {
  const auto [scheme, rest] = scheme_and_rest(trimmed(text));
  Target server = parse_address(rest);
  if (!has({"", "nats", "tls", "fleet", "fleet+tls"}, scheme) || !server.key.empty())
    throw BadInput("a fleet's server is nats://HOST:PORT or tls://HOST:PORT, without a key");
  server.kind = Target::Kind::fleet;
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

bool is_over_tvm_rpc(const std::string& target) {
  return scheme_and_rest(target).first == "tvm-rpc";
}

}  // namespace infermeter
