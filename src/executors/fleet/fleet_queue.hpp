#pragma once

#include "base/machine/remote_use.hpp"
#include "executors/executor.hpp"
#include "remote/fleet/server.hpp"
#include "remote/shipment.hpp"

namespace infermeter {

// The client's end of one key's queue.
class FleetQueue {
 public:
  // `timeout` is how long the server, or all of the key's agents, may be away. Throws Failure
  // unless the key has agents, all of one kind and of this release.
  FleetQueue(const Target& fleet, Duration timeout, std::optional<std::int64_t> cache_bytes);

  // Those that were there at the start.
  const std::vector<fleet::Announcement>& agents() const { return agents_; }

  // These are as in Executor.
  std::int64_t submit(const std::string& ticket, const std::function<Job()>& make,
                      const Collector& collector);
  void collect();

 private:
  std::vector<fleet::Announcement> agents_of_key() const;
  std::int64_t upload(const remote::PackedJob& packed);
  bool can_send_again(const std::string& ticket, const fleet::Outcome& outcome);
  void hand_over(const std::string& ticket, fleet::Outcome outcome);
  void check_on_the_rest();
  std::set<std::string> withdraw_stranded(std::set<std::string>& queued);
  std::optional<std::string> why_a_stranger(const Record& record);

  fleet::Server server_;
  std::string key_;
  Duration timeout_;
  std::optional<std::int64_t> cache_bytes_;
  std::vector<fleet::Announcement> agents_;
  std::set<std::string> found_there_;         // Tickets from before this client started.
  std::map<std::string, bool> is_on_server_;  // By digest, as far as it is known.
  std::map<std::string, int> losses_;  // Of each ticket's files, since a job last ended well.
  struct Awaited {
    Collector collector;
    std::string store_id;
    std::optional<double> upload_ms;  // To the server, unless an earlier client posted it.
  };
  std::map<std::string, Awaited> awaited_;
  std::set<std::string> undelivered_;  // Tickets that were queued while the queue seemed drained.
  // Their names, by runtime and device.
  std::map<std::pair<std::string, std::string>, std::string> accelerators_;
  Duration last_check_;
  Duration last_agent_seen_;
};

}  // namespace infermeter
