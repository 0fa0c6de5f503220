#include "remote/fleet/stream.hpp"

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter::fleet {
namespace {

// JetStream's error codes.
constexpr int no_such_consumer = 10014;
constexpr int no_room = 10047;
constexpr int stream_exists = 10058;
constexpr int no_such_stream = 10059;
constexpr int subject_is_taken = 10071;

int error_in(const Json& reply) {
  return reply.contains("error") ? reply["error"].value("err_code", -1) : 0;
}

}  // namespace

Stream::Stream(const NatsConnection& nats, const std::string& name, Settings settings)
    : nats_(nats),
      stream_("infermeter_" + name),
      prefix_("infermeter." + name + "."),
      settings_(settings) {}

Json Stream::answer_in(const NatsMessage& reply, const std::set<int>& harmless_errors) const {
  Json answer = Json::parse(reply.data, nullptr, false);
  if (!answer.is_object())
    throw Failure("the NATS server {} gave no answer of JetStream's", nats_.address());
  if (error_in(answer) != 0 && !harmless_errors.contains(error_in(answer))) {
    throw Failure("the NATS server {} says of {}: {}", nats_.address(), stream_,
                  answer["error"].value("description", ""));
  }
  return answer;
}

// JetStream's API says that a stream is missing, while the stream's own subjects just fall silent.
Json Stream::ask(const std::string& subject, std::string_view data,
                 const std::set<int>& harmless_errors,
                 const std::map<std::string, std::string>& headers) const {
  const auto request = [&] { return nats_.request(subject, data, headers, [&] { create(); }); };
  std::set<int> expected_errors = harmless_errors;
  expected_errors.insert(no_such_stream);
  Json answer = answer_in(request(), expected_errors);
  if (error_in(answer) != no_such_stream) return answer;
  create();
  return answer_in(request(), harmless_errors);
}

void Stream::create() const {
  const NatsMessage info = nats_.request("$JS.API.STREAM.INFO." + stream_, "");
  if (error_in(answer_in(info, {no_such_stream})) == 0) return;
  Json all{{"name", stream_},
           {"subjects", {prefix_ + ">"}},
           {"storage", "file"},
           {"retention", settings_.is_work_queue ? "workqueue" : "limits"},
           {"max_age", settings_.max_age},
           {"max_msgs_per_subject", 1},
           {"allow_direct", true},
           {"duplicate_window", Duration(std::chrono::seconds(1))}};
  // The server sets a stream's largest size aside, so that must suit its disk.
  constexpr std::int64_t smallest_bytes = 100'000'000;
  for (std::int64_t bytes = settings_.max_bytes;; bytes /= 2) {
    all["max_bytes"] = bytes;
    const NatsMessage reply = nats_.request("$JS.API.STREAM.CREATE." + stream_, json_text(all));
    if (error_in(answer_in(reply, {stream_exists, bytes > smallest_bytes ? no_room : 0})) !=
        no_room)
      return;
  }
}

std::string Stream::created_at() const {
  return ask("$JS.API.STREAM.INFO." + stream_, "").at("created");
}

void Stream::create_consumer(const std::string& consumer, const std::string& pattern,
                             Duration ack_wait) const {
  const std::string both = stream_ + "." + consumer;
  if (error_in(ask("$JS.API.CONSUMER.INFO." + both, "", {no_such_consumer})) == 0) return;
  const Json settings{{"durable_name", consumer},
                      {"filter_subject", prefix_ + pattern},
                      {"ack_policy", "explicit"},
                      {"ack_wait", ack_wait}};
  try {
    ask("$JS.API.CONSUMER.DURABLE.CREATE." + both,
        json_text({{"stream_name", stream_}, {"config", settings}}));
  } catch (const Failure&) {
    // Another may have been quicker.
    if (error_in(ask("$JS.API.CONSUMER.INFO." + both, "", {no_such_consumer})) != 0) throw;
  }
}

void Stream::put(const std::string& name, std::string_view data) const {
  ask(prefix_ + name, data);
}

void Stream::put_unless_present(const std::string& name, std::string_view data) const {
  ask(prefix_ + name, data, {subject_is_taken}, {{"Nats-Expected-Last-Subject-Sequence", "0"}});
}

std::optional<std::string> Stream::get(const std::string& name) const {
  NatsMessage reply = nats_.request(
      fmt::format("$JS.API.DIRECT.GET.{}.{}{}", stream_, prefix_, name), "", {}, [&] { create(); });
  return reply.status.empty() ? std::optional(std::move(reply.data)) : std::nullopt;
}

std::set<std::string> Stream::names(const std::string& pattern) const {
  const Json reply =
      ask("$JS.API.STREAM.INFO." + stream_, json_text({{"subjects_filter", prefix_ + pattern}}));
  const Json subjects = reply.at("state").value("subjects", Json::object());
  std::set<std::string> names;
  for (const auto& subject : subjects.items()) names.insert(subject.key().substr(prefix_.size()));
  return names;
}

void Stream::remove(const std::string& pattern) const {
  ask("$JS.API.STREAM.PURGE." + stream_, json_text({{"filter", prefix_ + pattern}}));
}

bool Stream::is_drained(const std::string& consumer) const {
  const Json reply =
      ask(fmt::format("$JS.API.CONSUMER.INFO.{}.{}", stream_, consumer), "", {no_such_consumer});
  return error_in(reply) == 0 && reply.at("num_pending") == 0 && reply.at("num_ack_pending") == 0;
}

std::optional<NatsMessage> Stream::next(const std::string& consumer, Duration wait) const {
  // The server gives up first, so that no message is sent to an inbox that has gone.
  return nats_.pull(fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream_, consumer),
                    json_text({{"batch", 1}, {"expires", wait}}), wait + std::chrono::seconds(2));
}

}  // namespace infermeter::fleet
