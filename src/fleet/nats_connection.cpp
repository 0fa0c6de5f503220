#include "fleet/nats_connection.hpp"

#include <nats/nats.h>

#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shared_library.hpp"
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
  if (const std::string file = environment_variable("NATS_CREDS"); !file.empty())
    NATS(natsOptions_SetUserCredentialsFromFiles)(options, file.c_str(), nullptr);
  const std::string authority = environment_variable("NATS_CA");
  const std::string certificate = environment_variable("NATS_CERT");
  // Otherwise whoever poses as the server could ask for the password in the clear.
  if (server.needs_tls || !authority.empty() || !certificate.empty())
    NATS(natsOptions_SetSecure)(options, true);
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

}  // namespace

struct NatsConnection::Handle {
  Owned<natsConnection> connection;
};

NatsConnection::NatsConnection(const Target& server, Duration patience)
    : address_(server.address()), patience_(patience) {
  // OpenSSL writes to the socket without MSG_NOSIGNAL.
  std::signal(SIGPIPE, [](int /*signal_number*/) {});
  natsOptions* options = nullptr;
  require_ok(NATS(natsOptions_Create)(&options), "start libnats");
  const Owned<natsOptions> owned(options, NATS(natsOptions_Destroy));
  NATS(natsOptions_SetURL)(options, ("nats://" + address_).c_str());
  NATS(natsOptions_SetName)(options, "infermeter");
  NATS(natsOptions_SetTimeout)(options, whole_ms(10s));
  NATS(natsOptions_SetMaxReconnect)(options, -1);
  NATS(natsOptions_SetReconnectWait)(options, whole_ms(500ms));
  NATS(natsOptions_SetPingInterval)(options, whole_ms(10s));
  NATS(natsOptions_SetSendAsap)(options, true);
  // Its own handler prints. `require_permitted` reads the error instead.
  NATS(natsOptions_SetErrorHandler)
  (
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr);
  add_credentials(options, server);
  natsConnection* connection = nullptr;
  natsStatus status = NATS(natsConnection_Connect)(&connection, options);
  // The server may have been started in the same breath.
  for (const Duration end = system_clock().now() + 2s;
       status == NATS_NO_SERVER && system_clock().now() < end;) {
    system_clock().sleep_until(system_clock().now() + 100ms);
    status = NATS(natsConnection_Connect)(&connection, options);
  }
  if (status == NATS_CONNECTION_AUTH_FAILED) {
    throw Failure(
        "the NATS server {} refused the credentials: {}; check NATS_USER and NATS_PASSWORD",
        address_, reason_for(status));
  }
  if (status != NATS_OK) {
    throw Failure("cannot connect to the NATS server {}: {}{}", address_, reason_for(status),
                  status == NATS_SSL_ERROR
                      ? "; NATS_CA names the certificate to trust, which must be for this host"
                      : "");
  }
  handle_ = std::make_unique<Handle>(Handle{{connection, NATS(natsConnection_Destroy)}});
}

NatsConnection::~NatsConnection() = default;

void NatsConnection::require_permitted() const {
  const char* text = nullptr;
  if (NATS(natsConnection_GetLastError)(handle_->connection.get(), &text) == NATS_NOT_PERMITTED)
    throw Failure("the NATS server {} refused this user: {}", address_, one_line(text));
}

NatsMessage NatsConnection::request(const std::string& subject, std::string_view data,
                                    const std::map<std::string, std::string>& headers) const {
  Clock& clock = system_clock();
  const Duration end = clock.now() + patience_;
  // Short at first, for a request that a restart has swallowed; then long enough for a slow line.
  for (Duration wait = 2s;;) {
    natsMsg* message = nullptr;
    require_ok(NATS(natsMsg_Create)(&message, subject.c_str(), nullptr, data.data(),
                                    static_cast<int>(data.size())),
               "make a message");
    const Owned<natsMsg> owned(message, NATS(natsMsg_Destroy));
    for (const auto& [name, value] : headers)
      NATS(natsMsgHeader_Set)(message, name.c_str(), value.c_str());
    natsMsg* reply = nullptr;
    const natsStatus status = NATS(natsConnection_RequestMsg)(
        &reply, handle_->connection.get(), message, whole_ms(std::min(wait, end - clock.now())));
    if (status == NATS_OK) return taken_from(reply);
    require_permitted();
    if (status == NATS_MAX_PAYLOAD)
      throw Failure("the NATS server {} needs a max_payload of at least 1MB", address_);
    if (status == NATS_NO_RESPONDERS && clock.now() >= end)
      throw Failure("the NATS server {} has no JetStream: start it with -js", address_);
    if (status == NATS_CONNECTION_CLOSED || clock.now() >= end) {
      throw Failure("lost the connection to the NATS server {}: it did not answer within {}",
                    address_, format_duration(patience_));
    }
    if (status == NATS_TIMEOUT) wait = std::min<Duration>(2 * wait, 30s);
    clock.sleep_until(clock.now() + 100ms);
  }
}

std::optional<NatsMessage> NatsConnection::pull(const std::string& subject, std::string_view data,
                                                Duration wait) const {
  natsConnection* connection = handle_->connection.get();
  natsInbox* name = nullptr;
  require_ok(NATS(natsInbox_Create)(&name), "make an inbox");
  const Owned<natsInbox> inbox(name, NATS(natsInbox_Destroy));
  natsSubscription* subscription = nullptr;
  require_ok(NATS(natsConnection_SubscribeSync)(&subscription, connection, name),
             "reach " + address_);
  const Owned<natsSubscription> owned(subscription, NATS(natsSubscription_Destroy));
  NATS(natsConnection_PublishRequest)
  (connection, subject.c_str(), name, data.data(), static_cast<int>(data.size()));
  natsMsg* message = nullptr;
  const natsStatus status = NATS(natsSubscription_NextMsg)(&message, subscription, whole_ms(wait));
  if (status == NATS_OK) return taken_from(message);
  require_permitted();
  if (status == NATS_NO_RESPONDERS) return NatsMessage{.status = "503"};
  return std::nullopt;
}

void NatsConnection::publish(const std::string& subject, std::string_view data) const {
  NATS(natsConnection_Publish)
  (handle_->connection.get(), subject.c_str(), data.data(), static_cast<int>(data.size()));
}

}  // namespace infermeter::fleet
