#include "remote/fleet/nats_connection.hpp"

#include <nats/nats.h>

#include <csignal>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/system/shared_library.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infermeter::fleet {
namespace {

using namespace std::chrono_literals;

// Each release has a file name of its own. Only functions on opaque types are used, which all
// share.
const SharedLibrary& nats_library() {
  static const SharedLibrary library = [] {
    std::vector<std::string> names{"libnats.so"};
    for (int minor = 20; minor >= 0; --minor)
      names.push_back(fmt::format("libnats.so.3.{}", minor));
    return SharedLibrary::first_of(names, "a fleet needs it: apt install libnats-dev");
  }();
  return library;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a function's name.
#define NATS(name) nats_library().function<decltype(name)>(#name)

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Its text is "(conn.c:1234): the reason".
std::string reason_for(natsStatus status) {
  const char* last = NATS(nats_GetLastError)(nullptr);
  std::string text = last != nullptr ? last : NATS(natsStatus_GetText)(status);
  if (text.starts_with('(') && contains(text, "): ")) text.erase(0, text.find("): ") + 3);
  return one_line(text);
}

void require_ok(natsStatus status, const std::string& activity) {
  if (status != NATS_OK) throw Failure("cannot {}: {}", activity, reason_for(status));
}

void add_credentials(natsOptions* options, const Target& server) {
  const std::string user = server.user.empty() ? environment_variable("NATS_USER") : server.user;
  const std::string password =
      server.password.empty() ? environment_variable("NATS_PASSWORD") : server.password;
  if (!user.empty()) NATS(natsOptions_SetUserInfo)(options, user.c_str(), password.c_str());
  const std::string file = environment_variable("NATS_CREDS");
  if (!file.empty()) NATS(natsOptions_SetUserCredentialsFromFiles)(options, file.c_str(), nullptr);
  const std::string authority = environment_variable("NATS_CA");
  const std::string certificate = environment_variable("NATS_CERT");
  // Otherwise whoever poses as the server could ask for the password in the clear.
  const bool guards_credentials = (!user.empty() || !file.empty()) && !server.is_loopback();
  if (server.needs_tls || guards_credentials || !authority.empty() || !certificate.empty()) {
    // It trusts the system's roots, so a certificate for any other host must not do.
    require_ok(NATS(natsOptions_SetSecure)(options, true), "use TLS");
    require_ok(NATS(natsOptions_SetExpectedHostname)(options, server.host.c_str()), "use TLS");
  }
  if (!authority.empty())
    require_ok(NATS(natsOptions_LoadCATrustedCertificates)(options, authority.c_str()),
               "use NATS_CA");
  if (!certificate.empty()) {
    require_ok(NATS(natsOptions_LoadCertificatesChain)(options, certificate.c_str(),
                                                       environment_variable("NATS_KEY").c_str()),
               "use NATS_CERT and NATS_KEY");
  }
}

NatsMessage taken_from(natsMsg* given) {
  const Owned<natsMsg> message(given, NATS(natsMsg_Destroy));
  const auto text = [](const char* letters) { return letters == nullptr ? "" : letters; };
  const char* status = nullptr;
  NATS(natsMsgHeader_Get)(given, "Status", &status);
  return {text(NATS(natsMsg_GetSubject)(given)), text(NATS(natsMsg_GetReply)(given)),
          std::string(text(NATS(natsMsg_GetData)(given)), NATS(natsMsg_GetDataLength)(given)),
          text(status)};
}

std::int64_t whole_ms(Duration duration) { return std::max<std::int64_t>(duration / 1ms, 1); }

std::string why_not_connected(natsStatus status, const std::string& address) {
  if (status == NATS_CONNECTION_AUTH_FAILED) {
    return fmt::format(
        "the NATS server {} refused the credentials: {}; check NATS_USER and NATS_PASSWORD",
        address, reason_for(status));
  }
  if (status == NATS_SECURE_CONNECTION_WANTED) {
    return fmt::format(
        "the NATS server {} does not insist on TLS, so nothing was sent to it: credentials go only "
        "over TLS or to a loopback address, and tls://, fleet+tls:// and NATS_CA ask for TLS",
        address);
  }
  return fmt::format("cannot connect to the NATS server {}: {}{}", address, reason_for(status),
                     status == NATS_SSL_ERROR
                         ? "; NATS_CA names the certificate to trust, which must be for this host"
                         : "");
}

// It waits for `timeout` while nothing listens.
Owned<natsConnection> connect_to(const Target& server, Duration timeout) {
  natsOptions* options = nullptr;
  require_ok(NATS(natsOptions_Create)(&options), "start libnats");
  const Owned<natsOptions> owned(options, NATS(natsOptions_Destroy));
  NATS(natsOptions_SetURL)(options, ("nats://" + server.address()).c_str());
  NATS(natsOptions_SetName)(options, "infermeter");
  NATS(natsOptions_SetTimeout)(options, whole_ms(10s));
  // libnats would give up after two refused logins, never say why it cannot connect, and take the
  // credentials to any other address that the server names.
  NATS(natsOptions_SetAllowReconnect)(options, false);
  NATS(natsOptions_SetPingInterval)(options, whole_ms(10s));
  NATS(natsOptions_SetSendAsap)(options, true);
  // Its own handler prints. `require_permitted` reads the error instead.
  NATS(natsOptions_SetErrorHandler)
  (
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr);
  add_credentials(options, server);
  natsConnection* connection = nullptr;
  natsStatus status = NATS(natsConnection_Connect)(&connection, options);
  for (const Duration end = system_clock().now() + timeout;
       status == NATS_NO_SERVER && system_clock().now() < end;) {
    system_clock().sleep_until(system_clock().now() + 100ms);
    status = NATS(natsConnection_Connect)(&connection, options);
  }
  if (status != NATS_OK) throw Failure("{}", why_not_connected(status, server.address()));
  return {connection, NATS(natsConnection_Destroy)};
}

void require_permitted(natsConnection* connection, const std::string& address) {
  const char* text = nullptr;
  if (NATS(natsConnection_GetLastError)(connection, &text) == NATS_NOT_PERMITTED)
    throw Failure("the NATS server {} refused this user: {}", address, one_line(text));
}

natsStatus request_once(natsConnection* connection, const std::string& subject,
                        std::string_view data, const std::map<std::string, std::string>& headers,
                        Duration wait, natsMsg*& reply) {
  natsMsg* message = nullptr;
  require_ok(NATS(natsMsg_Create)(&message, subject.c_str(), nullptr, data.data(),
                                  static_cast<int>(data.size())),
             "make a message");
  const Owned<natsMsg> owned(message, NATS(natsMsg_Destroy));
  for (const auto& [name, value] : headers)
    NATS(natsMsgHeader_Set)(message, name.c_str(), value.c_str());
  return NATS(natsConnection_RequestMsg)(&reply, connection, message, whole_ms(wait));
}

}  // namespace

struct NatsConnection::Handle {
  Owned<natsConnection> connection;
};

NatsConnection::NatsConnection(Target server, Duration timeout, Log log)
    : server_(std::move(server)),
      address_(server_.address()),
      timeout_(timeout),
      log_(std::move(log)) {
  // OpenSSL writes to the socket without MSG_NOSIGNAL.
  std::signal(SIGPIPE, [](int /*signal_number*/) {});
  // The server may have been started in the same breath.
  handle_ = std::make_shared<Handle>(Handle{connect_to(server_, 2s)});
}

std::shared_ptr<NatsConnection::Handle> NatsConnection::connected() const {
  const std::scoped_lock turn(mutex_);
  if (handle_ && NATS(natsConnection_IsClosed)(handle_->connection.get())) handle_.reset();
  if (handle_ || system_clock().now() < next_try_) return handle_;
  std::string obstacle;
  try {
    handle_ = std::make_shared<Handle>(Handle{connect_to(server_, {})});
    ++connections_made_;
  } catch (const Failure& failure) {
    obstacle = failure.what();
  }
  next_try_ = system_clock().now() + 500ms;
  if (log_ && obstacle != obstacle_)
    log_(handle_ ? fmt::format("connected to {} again", address_) : obstacle + "; trying again");
  obstacle_ = obstacle;
  return handle_;
}

int NatsConnection::connections_made() const {
  const std::scoped_lock turn(mutex_);
  return connections_made_;
}

std::string NatsConnection::why_unanswered(bool has_no_responders) const {
  if (has_no_responders)
    return fmt::format("the NATS server {} has no JetStream: start it with -js", address_);
  const std::scoped_lock turn(mutex_);
  return fmt::format("lost the connection to the NATS server {}: it did not answer within {}{}",
                     address_, format_duration(timeout_),
                     obstacle_.empty() ? "" : " (" + obstacle_ + ")");
}

NatsMessage NatsConnection::request(const std::string& subject, std::string_view data,
                                    const std::map<std::string, std::string>& headers,
                                    const std::function<void()>& on_silence) const {
  Clock& clock = system_clock();
  const Duration end = clock.now() + timeout_;
  // Short at first, for a request that a restart has swallowed; then long enough for a slow line.
  for (Duration wait = 2s;; clock.sleep_until(clock.now() + 100ms)) {
    natsStatus status = NATS_CONNECTION_CLOSED;
    if (const std::shared_ptr<Handle> handle = connected()) {
      natsMsg* reply = nullptr;
      status = request_once(handle->connection.get(), subject, data, headers,
                            std::min(wait, end - clock.now()), reply);
      if (status == NATS_OK) return taken_from(reply);
      require_permitted(handle->connection.get(), address_);
    }
    if (status == NATS_MAX_PAYLOAD)
      throw Failure("the NATS server {} needs a max_payload of at least 1MB", address_);
    if (clock.now() >= end) throw Failure("{}", why_unanswered(status == NATS_NO_RESPONDERS));
    if (status == NATS_TIMEOUT) wait = std::min<Duration>(2 * wait, 30s);
    if (on_silence && (status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS)) on_silence();
  }
}

std::optional<NatsMessage> NatsConnection::pull(const std::string& subject, std::string_view data,
                                                Duration wait) const {
  const std::shared_ptr<Handle> handle = connected();
  if (!handle) return std::nullopt;
  natsConnection* connection = handle->connection.get();
  natsInbox* name = nullptr;
  require_ok(NATS(natsInbox_Create)(&name), "make an inbox");
  const Owned<natsInbox> inbox(name, NATS(natsInbox_Destroy));
  natsSubscription* subscription = nullptr;
  if (NATS(natsConnection_SubscribeSync)(&subscription, connection, name) != NATS_OK)
    return std::nullopt;
  const Owned<natsSubscription> owned(subscription, NATS(natsSubscription_Destroy));
  NATS(natsConnection_PublishRequest)
  (connection, subject.c_str(), name, data.data(), static_cast<int>(data.size()));
  natsMsg* message = nullptr;
  const natsStatus status = NATS(natsSubscription_NextMsg)(&message, subscription, whole_ms(wait));
  if (status == NATS_OK) return taken_from(message);
  require_permitted(connection, address_);
  if (status == NATS_NO_RESPONDERS) return NatsMessage{.status = "503"};
  return std::nullopt;
}

void NatsConnection::publish(const std::string& subject, std::string_view data) const {
  if (const std::shared_ptr<Handle> handle = connected()) {
    NATS(natsConnection_Publish)
    (handle->connection.get(), subject.c_str(), data.data(), static_cast<int>(data.size()));
  }
}

}  // namespace infermeter::fleet
