#pragma once

#include <optional>
#include <string>

namespace infermeter {

// A value of --on, or a fleet's server.
struct Target {
  enum class Kind { local, ssh, fleet, tvm_rpc };
  Kind kind = Kind::local;
  std::string user;
  std::string password;  // Only of a fleet's server, since a target is stored with its records.
  std::string host;      // Without the brackets of an IPv6 address.
  std::optional<int> port;
  std::string key;
  bool needs_tls = false;

  std::string address() const;  // HOST[:PORT]
};

// These throw BadInput.
Target parse_target(const std::string& text);
Target parse_fleet_server(const std::string& text);
// Letters, digits, - and _, so that it can be part of a subject on a NATS server.
void require_fleet_key(const std::string& key);

bool is_over_tvm_rpc(const std::string& target);

}  // namespace infermeter
