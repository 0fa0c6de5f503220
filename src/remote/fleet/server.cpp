#include "remote/fleet/server.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "remote/link.hpp"

namespace infermeter::fleet {
namespace {

using namespace std::chrono_literals;

// An agent that says nothing for this long is gone, and its job goes to another.
constexpr Duration longest_silence = 10s;
constexpr Duration kept_for = std::chrono::weeks(1);
constexpr std::int64_t most_file_bytes = 16'000'000'000;

std::string chunk_name(const remote::CarriedFile& file, std::int64_t index) {
  if (file.digest.empty() || file.digest.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw Failure("'{}' is not a file's digest", file.digest);
  return fmt::format("{}.{}", file.digest, index);
}

std::string entry_of(const Announcement& agent) {
  return fmt::format("{}.{}", agent.key, digest_of({agent.name}));
}

}  // namespace

INFERMETER_DEFINE_JSON(Announcement, name, key, version, ticket, allowed, platform, cores_by_size,
                       runtimes, sensors)
INFERMETER_DEFINE_JSON(Outcome, evidence, error, is_its_own_fault, lost_file)

FileLost::FileLost(const remote::CarriedFile& file, const std::string& address)
    : Failure("the NATS server {} has dropped or damaged a file of {}; it may lack room", address,
              format_bytes(file.size)),
      digest(file.digest) {}

Server::Server(const Target& server, Duration timeout, Log log)
    : nats_(server, timeout, std::move(log)),
      agents_(nats_, "agents", {.max_age = longest_silence}),
      jobs_(nats_, "jobs", {.max_age = kept_for, .is_work_queue = true}),
      outcomes_(nats_, "outcomes", {.max_age = kept_for}),
      files_(nats_, "files", {.max_age = kept_for, .max_bytes = most_file_bytes}) {
  set_up();
}

void Server::set_up() const {
  for (const Stream* stream : {&agents_, &jobs_, &outcomes_, &files_}) stream->create();
}

const std::string& Server::store_id() {
  if (const int connection = nats_.connections_made(); connection != connection_of_store_id_) {
    set_up();
    store_id_ = jobs_.created_at();
    connection_of_store_id_ = connection;
  }
  return store_id_;
}

void Server::open_queue(const std::string& key) const {
  jobs_.create_consumer(key, key + ".*", longest_silence);
}

void Server::enrol(const Announcement& agent) const {
  agents_.put(entry_of(agent), json_text(agent));
}

void Server::announce(const Announcement& agent) const {
  nats_.publish("infermeter.agents." + entry_of(agent), json_text(agent));
}

std::vector<Announcement> Server::agents() const {
  std::vector<Announcement> all;
  for (const std::string& name : agents_.names(">")) {
    const std::optional<std::string> text = agents_.get(name);
    if (!text) continue;
    const Json json = Json::parse(*text);
    // Of another release, only these fields are certain.
    const bool is_ours = json.at("version") == remote::link_version();
    all.push_back(is_ours ? json.get<Announcement>()
                          : Announcement{json.at("name"), json.at("key"), json.at("version")});
  }
  std::ranges::sort(all, {},
                    [](const Announcement& agent) { return std::tie(agent.key, agent.name); });
  return all;
}

bool Server::has_file(const remote::CarriedFile& file) const {
  return std::ssize(files_.names(file.digest + ".*")) == file.chunks();
}

void Server::upload(const remote::CarriedFile& file,
                    const std::function<std::string(std::int64_t)>& chunk_at) const {
  for (std::int64_t i = 0; i < file.chunks(); ++i) files_.put(chunk_name(file, i), chunk_at(i));
}

void Server::download(const remote::CarriedFile& file,
                      const std::function<void(const std::string&)>& take_chunk) const {
  Digester digester;
  for (std::int64_t i = 0; i < file.chunks(); ++i) {
    const std::optional<std::string> chunk = files_.get(chunk_name(file, i));
    if (!chunk || std::ssize(*chunk) > remote::chunk_bytes) throw FileLost(file, address());
    digester.add(*chunk);
    if (i + 1 == file.chunks() && digester.digest() != file.digest) throw FileLost(file, address());
    take_chunk(*chunk);
  }
}

// A line with the version, a line with the digest and size of a long body, and then a short body.
std::string Server::wrap(const std::string& body) const {
  if (std::ssize(body) <= remote::chunk_bytes) return remote::link_version() + "\n\n" + body;
  const remote::CarriedFile file{digest_of({body}), std::ssize(body)};
  upload(file,
         [&](std::int64_t i) { return body.substr(i * remote::chunk_bytes, remote::chunk_bytes); });
  return fmt::format("{}\n{} {}\n", remote::link_version(), file.digest, file.size);
}

std::string Server::unwrap(const std::string& message) const {
  const std::string version = message.substr(0, std::min<std::size_t>(message.find('\n'), 50));
  const std::size_t end = message.find('\n', version.size() + 1);
  if (version != remote::link_version() || end == std::string::npos)
    throw Failure("it comes from infermeter {}, and this one is {}", one_line(version),
                  remote::link_version());
  const std::vector<std::string> words =
      split(message.substr(version.size(), end - version.size()), ' ');
  if (words.size() != 2) return message.substr(end + 1);
  const remote::CarriedFile file{words[0], parse_integer(words[1]).value_or(0)};
  if (file.size > remote::most_message_bytes) {
    throw Failure("a message of {} is above the limit of {}", format_bytes(file.size),
                  format_bytes(remote::most_message_bytes));
  }
  std::string body;
  download(file, [&](const std::string& chunk) { body += chunk; });
  return body;
}

std::set<std::string> Server::tickets_in(const Stream& stream, const std::string& key) {
  std::set<std::string> tickets;
  for (const std::string& name : stream.names(key + ".*"))
    tickets.insert(key == "*" ? name : name.substr(key.size() + 1));
  return tickets;
}

void Server::post(const std::string& key, const std::string& ticket,
                  const std::string& shipment) const {
  jobs_.put_unless_present(key + "." + ticket, wrap(shipment));
}

std::optional<Outcome> Server::outcome(const std::string& key, const std::string& ticket) const {
  const std::optional<std::string> message = outcomes_.get(key + "." + ticket);
  if (!message) return std::nullopt;
  try {
    return json_from_bytes(unwrap(*message)).get<Outcome>();
  } catch (const FileLost& lost) {
    return Outcome{.error = lost.what(), .lost_file = lost.digest};
  } catch (const std::exception& error) {
    return Outcome{.error = fmt::format("an agent's answer cannot be read: {}", error.what())};
  }
}

void Server::forget(const std::string& key, const std::string& ticket) const {
  outcomes_.remove(key + "." + ticket);
}

void Server::withdraw(const std::string& key, const std::string& ticket) const {
  jobs_.remove(key + "." + ticket);
}

std::optional<Delivery> Server::take(const std::string& key, Duration wait) {
  const std::string store = store_id();
  if (store != store_id_of_queue_) open_queue(key);
  store_id_of_queue_ = store;
  std::optional<NatsMessage> message = jobs_.next(key, wait);
  constexpr std::string_view none_came = "408";
  if (message && message->status == none_came) return std::nullopt;
  if (!message || !message->status.empty()) {
    // The server was away, and may have come back empty.
    system_clock().sleep_until(system_clock().now() + 200ms);
    store_id_of_queue_.clear();
    connection_of_store_id_ = 0;
    return std::nullopt;
  }
  // $JS.ACK.STREAM.CONSUMER.DELIVERIES..., with a domain and an account first in the longer form.
  const std::vector<std::string> parts = split(message->reply, '.');
  const std::int64_t tries = parse_integer(parts.at(parts.size() == 9 ? 4 : 6)).value_or(1);
  return Delivery{split(message->subject, '.').back(), tries, std::move(*message), store};
}

bool Server::is_finished(const std::string& key, const Delivery& job) const {
  return outcomes_.get(key + "." + job.ticket).has_value();
}

void Server::keep(const Delivery& job) const { nats_.publish(job.message.reply, "+WPI"); }

void Server::hand_in(const std::string& key, const Delivery& job, const Outcome& outcome) const {
  outcomes_.put_unless_present(key + "." + job.ticket, wrap(json_to_bytes(outcome)));
}

// An acknowledgement names its job by number, and in a new store that is another job's. If none
// arrives, the job is handed out again, and found finished.
void Server::release(const Delivery& job) {
  for (int tries = 0; tries < 3 && store_id() == job.store_id; ++tries) {
    const std::optional<NatsMessage> reply = nats_.pull(job.message.reply, "+ACK", 2s);
    if (reply && reply->status.empty()) return;
    connection_of_store_id_ = 0;
  }
}

}  // namespace infermeter::fleet
