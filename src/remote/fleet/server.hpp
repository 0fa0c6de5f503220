#pragma once

#include "base/error.hpp"
#include "base/machine/platform.hpp"
#include "measure/power/sensor_survey.hpp"
#include "measure/survey.hpp"
#include "record/evidence.hpp"
#include "remote/carried_file.hpp"
#include "remote/fleet/stream.hpp"

namespace infermeter::fleet {

// What an agent says of itself every few seconds. It expires unless it is repeated.
struct Announcement {
  std::string name;
  std::string key;
  std::string version;
  std::optional<std::string> ticket;  // This names the job that it is running.
  std::vector<std::string> allowed;
  Platform platform;
  std::map<std::string, int> cores_by_size;  // What --affinity big and little would give.
  std::vector<RuntimeStatus> runtimes;
  std::vector<SensorStatus> sensors;
};
INFERMETER_DECLARE_JSON(Announcement);

// What became of a job.
struct Outcome {
  std::vector<std::pair<std::size_t, Evidence>> evidence;  // With their subjects' positions.
  std::optional<std::string> error;                        // It ended early.
  bool is_its_own_fault = false;         // Otherwise other jobs would meet the same error.
  std::optional<std::string> lost_file;  // The digest of a FileLost that is the error.
};
INFERMETER_DECLARE_JSON(Outcome);

// The server has dropped a file, or has other contents under its digest. Sending it again helps.
class FileLost : public Failure {
 public:
  FileLost(const remote::CarriedFile& file, const std::string& address);

  std::string digest;
};

struct Delivery {
  std::string ticket;
  std::int64_t tries = 0;  // The count includes this try.
  NatsMessage message;
  std::string store_id;
};

// A fleet's state, which is all on its NATS server:
//   agents    KEY.NAME       announcements
//   jobs      KEY.TICKET     a work queue, with one consumer for each key
//   outcomes  KEY.TICKET     until the client has stored them
//   files     DIGEST.INDEX   chunks of models, and of jobs and outcomes too long for one message
// An outcome is stored before its job leaves the queue. Every method throws Failure.
class Server {
 public:
  // `timeout` is how long the server may be away. `log` hears why it is.
  Server(const Target& server, Duration timeout, Log log = {});

  // Creates the key's consumer if it is missing.
  void open_queue(const std::string& key) const;
  // It changes when the server comes back with an empty store. It is for one thread only.
  const std::string& store_id();

  // The first waits for the server's consent, and the second is lost if the server is away.
  void enrol(const Announcement& agent) const;
  void announce(const Announcement& agent) const;
  std::vector<Announcement> agents() const;
  bool has_agents(const std::string& key) const { return !agents_.names(key + ".*").empty(); }

  bool has_file(const remote::CarriedFile& file) const;
  void upload(const remote::CarriedFile& file,
              const std::function<std::string(std::int64_t)>& chunk_at) const;
  // Throws FileLost, at the latest before it gives the last chunk.
  void download(const remote::CarriedFile& file,
                const std::function<void(const std::string&)>& take_chunk) const;

  // A client calls these. A key may be *, and a ticket is then KEY.TICKET.
  void post(const std::string& key, const std::string& ticket, const std::string& shipment) const;
  std::set<std::string> queued(const std::string& key) const { return tickets_in(jobs_, key); }
  std::set<std::string> finished(const std::string& key) const {
    return tickets_in(outcomes_, key);
  }
  // Whether the server holds nothing for the key's agents, to hand out or to hear back about.
  bool is_drained(const std::string& key) const { return jobs_.is_drained(key); }
  std::optional<Outcome> outcome(const std::string& key, const std::string& ticket) const;
  void forget(const std::string& key, const std::string& ticket) const;
  // Takes a job out of the queue, or all for the ticket *.
  void withdraw(const std::string& key, const std::string& ticket) const;

  // An agent calls these.
  std::optional<Delivery> take(const std::string& key, Duration wait);
  bool is_finished(const std::string& key, const Delivery& job) const;
  std::string shipment_of(const Delivery& job) const { return unwrap(job.message.data); }
  void keep(const Delivery& job) const;
  void hand_in(const std::string& key, const Delivery& job, const Outcome& outcome) const;
  void release(const Delivery& job);

  const std::string& address() const { return nats_.address(); }

 private:
  void set_up() const;
  static std::set<std::string> tickets_in(const Stream& stream, const std::string& key);
  std::string wrap(const std::string& body) const;
  std::string unwrap(const std::string& message) const;

  NatsConnection nats_;
  Stream agents_;
  Stream jobs_;
  Stream outcomes_;
  Stream files_;
  std::string store_id_;
  int connection_of_store_id_ = 0;
  std::string store_id_of_queue_;  // The store in which `take` last opened its queue.
};

}  // namespace infermeter::fleet
