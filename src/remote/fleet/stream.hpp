#pragma once

#include <set>

#include "base/json_fwd.hpp"
#include "remote/fleet/nats_connection.hpp"

namespace infermeter::fleet {

// A JetStream stream with one message for each subject. The stream `jobs` is called
// infermeter_jobs, and has the subjects under infermeter.jobs. The names here are the rest of a
// subject. A server that has lost the stream gets it anew. Every method throws Failure.
class Stream {
 public:
  struct Settings {
    Duration max_age{};
    std::int64_t max_bytes = -1;  // JetStream's word for no limit.
    bool is_work_queue = false;
  };
  Stream(const NatsConnection& nats, const std::string& name, Settings settings);

  // One that exists keeps its settings, which an administrator may have changed.
  void create() const;
  // The time, in the server's words, at which it was created.
  std::string created_at() const;
  void create_consumer(const std::string& consumer, const std::string& pattern,
                       Duration ack_wait) const;

  void put(const std::string& name, std::string_view data) const;
  void put_unless_present(const std::string& name, std::string_view data) const;
  std::optional<std::string> get(const std::string& name) const;
  // Returns the names that match a pattern of NATS.
  std::set<std::string> names(const std::string& pattern) const;
  void remove(const std::string& pattern) const;

  bool is_drained(const std::string& consumer) const;
  // The consumer's next message, if one comes within that time.
  std::optional<NatsMessage> next(const std::string& consumer, Duration wait) const;

 private:
  Json answer_in(const NatsMessage& reply, const std::set<int>& harmless_errors) const;
  Json ask(const std::string& subject, std::string_view data,
           const std::set<int>& harmless_errors = {},
           const std::map<std::string, std::string>& headers = {}) const;

  const NatsConnection& nats_;
  std::string stream_;
  std::string prefix_;
  Settings settings_;
};

}  // namespace infermeter::fleet
