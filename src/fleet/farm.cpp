#include "fleet/farm.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "device/link.hpp"

namespace infermeter::fleet {
namespace {

using namespace std::chrono_literals;

// An agent that says nothing for this long is gone, and its job goes to another.
constexpr Duration longest_silence = 10s;
constexpr Duration kept_for = std::chrono::weeks(1);
constexpr std::int64_t most_file_bytes = 16'000'000'000;

std::string chunk_name(const device::CarriedFile& file, std::int64_t index) {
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
INFERMETER_DEFINE_JSON(Outcome, records, error, is_its_own_fault)

Farm::Farm(const Target& server, Duration patience, Log log)
    : nats_(server, patience, std::move(log)) {
  set_up();
}

void Farm::set_up() const {
  agents_.create({{"max_age", longest_silence}});
  jobs_.create({{"retention", "workqueue"}, {"max_age", kept_for}});
  outcomes_.create({{"max_age", kept_for}});
  files_.create({{"max_age", kept_for}, {"max_bytes", most_file_bytes}});
}

void Farm::open_queue(const std::string& key) const {
  jobs_.create_consumer(key, key + ".*", longest_silence);
}

void Farm::enrol(const Announcement& agent) const {
  agents_.put(entry_of(agent), json_text(agent));
}

void Farm::announce(const Announcement& agent) const {
  nats_.publish("infermeter.agents." + entry_of(agent), json_text(agent));
}

std::vector<Announcement> Farm::agents() const {
  std::vector<Announcement> all;
  for (const std::string& name : agents_.names(">")) {
    const std::optional<std::string> text = agents_.get(name);
    if (!text) continue;
    const Json json = Json::parse(*text);
    // Of another release, only these fields are certain.
    const bool is_ours = json.at("version") == device::link_version();
    all.push_back(is_ours ? json.get<Announcement>()
                          : Announcement{json.at("name"), json.at("key"), json.at("version")});
  }
  std::ranges::sort(all, {},
                    [](const Announcement& agent) { return std::tie(agent.key, agent.name); });
  return all;
}

std::int64_t Farm::upload(const device::CarriedFile& file,
                          const std::function<std::string(std::int64_t)>& chunk_at) const {
  if (std::ssize(files_.names(file.digest + ".*")) == file.chunks()) return 0;
  for (std::int64_t i = 0; i < file.chunks(); ++i) files_.put(chunk_name(file, i), chunk_at(i));
  return file.size;
}

std::string Farm::read_chunk(const device::CarriedFile& file, std::int64_t index) const {
  if (auto chunk = files_.get(chunk_name(file, index))) return std::move(*chunk);
  throw Failure("the NATS server {} has dropped a file of {}, for its age or for room: try again",
                address(), format_bytes(static_cast<double>(file.size)));
}

// A line with the version, a line with the digest and size of a long body, and then a short body.
std::string Farm::wrap(const std::string& body) const {
  if (std::ssize(body) <= device::chunk_bytes) return device::link_version() + "\n\n" + body;
  const device::CarriedFile file{digest_of({body}), std::ssize(body)};
  upload(file,
         [&](std::int64_t i) { return body.substr(i * device::chunk_bytes, device::chunk_bytes); });
  return fmt::format("{}\n{} {}\n", device::link_version(), file.digest, file.size);
}

std::string Farm::unwrap(const std::string& message) const {
  const std::string version = message.substr(0, std::min<std::size_t>(message.find('\n'), 50));
  const std::size_t end = message.find('\n', version.size() + 1);
  if (version != device::link_version() || end == std::string::npos)
    throw Failure("it comes from infermeter {}, and this one is {}", one_line(version),
                  device::link_version());
  const std::vector<std::string> words =
      split(message.substr(version.size(), end - version.size()), ' ');
  if (words.size() != 2) return message.substr(end + 1);
  const device::CarriedFile file{words[0], parse_integer(words[1]).value_or(0)};
  if (file.size > device::most_message_bytes) {
    throw Failure("a message of {} is above the limit of {}",
                  format_bytes(static_cast<double>(file.size)),
                  format_bytes(device::most_message_bytes));
  }
  std::string body;
  for (std::int64_t i = 0; i < file.chunks() && std::ssize(body) < file.size; ++i)
    body += read_chunk(file, i);
  return body;
}

std::set<std::string> Farm::tickets_in(const Stream& stream, const std::string& key) {
  std::set<std::string> tickets;
  for (const std::string& name : stream.names(key + ".*"))
    tickets.insert(key == "*" ? name : name.substr(key.size() + 1));
  return tickets;
}

void Farm::post(const std::string& key, const std::string& ticket,
                const std::string& shipment) const {
  jobs_.put_unless_present(key + "." + ticket, wrap(shipment));
}

std::optional<Outcome> Farm::outcome(const std::string& key, const std::string& ticket) const {
  const std::optional<std::string> message = outcomes_.get(key + "." + ticket);
  if (!message) return std::nullopt;
  try {
    return json_from_bytes(unwrap(*message)).get<Outcome>();
  } catch (const std::exception& error) {
    return Outcome{.error = fmt::format("an agent's answer cannot be read: {}", error.what())};
  }
}

void Farm::forget(const std::string& key, const std::string& ticket) const {
  outcomes_.remove(key + "." + ticket);
}

void Farm::withdraw(const std::string& key, const std::string& ticket) const {
  jobs_.remove(key + "." + ticket);
}

std::optional<Delivery> Farm::take(const std::string& key, Duration wait) const {
  std::optional<NatsMessage> message = jobs_.next(key, wait);
  constexpr std::string_view none_came = "408";
  if (message && message->status == none_came) return std::nullopt;
  if (!message || !message->status.empty()) {
    // The server was away, and may have come back empty.
    system_clock().sleep_until(system_clock().now() + 200ms);
    set_up();
    open_queue(key);
    return std::nullopt;
  }
  // $JS.ACK.STREAM.CONSUMER.DELIVERIES..., with a domain and an account first in the longer form.
  const std::vector<std::string> parts = split(message->reply, '.');
  const std::int64_t tries = parse_integer(parts.at(parts.size() == 9 ? 4 : 6)).value_or(1);
  return Delivery{split(message->subject, '.').back(), tries, std::move(*message)};
}

bool Farm::is_finished(const std::string& key, const Delivery& job) const {
  return outcomes_.get(key + "." + job.ticket).has_value();
}

void Farm::keep(const Delivery& job) const { nats_.publish(job.message.reply, "+WPI"); }

void Farm::hand_in(const std::string& key, const Delivery& job, const Outcome& outcome) const {
  outcomes_.put_unless_present(key + "." + job.ticket, wrap(json_to_bytes(outcome)));
}

void Farm::release(const Delivery& job) const { nats_.request(job.message.reply, "+ACK"); }

}  // namespace infermeter::fleet
