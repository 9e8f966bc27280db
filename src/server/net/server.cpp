#include "server/net/server.h"

#include <spdlog/spdlog.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/lexical_cast.hpp>

#include "server/net/socket.h"

namespace pg_automerge::server {
namespace {

using asio::ip::tcp;

std::unique_ptr<asio::ssl::context> load_tls(const Options& options) {
  if (options.tls_certificate.empty()) return nullptr;
  auto tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  ErrorCode error;
  if (tls->use_certificate_chain_file(options.tls_certificate, error))
    throw std::runtime_error("--tls-cert " + options.tls_certificate + ": " + error.message());
  if (tls->use_private_key_file(options.tls_key, asio::ssl::context::pem, error))
    throw std::runtime_error("--tls-key " + options.tls_key + ": " + error.message());
  if (SSL_CTX_check_private_key(tls->native_handle()) != 1)
    throw std::runtime_error("--tls-key " + options.tls_key + ": it is not the certificate's key");
  return tls;
}

tcp::acceptor listen_on(Loop& loop, const std::string& address) try {
  const size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  uint16_t number = 0;
  if (colon == std::string::npos || port.starts_with('-') ||
      !boost::conversion::try_lexical_convert(port, number))
    throw std::runtime_error("it must be HOST:PORT");
  const std::string host = boost::trim_copy_if(address.substr(0, colon),
                                               [](char letter) { return letter == '[' || letter == ']'; });
  return {loop, tcp::resolver(loop).resolve(host, port, tcp::resolver::passive)->endpoint()};
} catch (const std::exception& error) {
  throw std::runtime_error("--listen " + address + ": " + error.what());
}

class Server {
 public:
  explicit Server(const Options& options)
      : options_(options),
        gate_(options),
        tls_(load_tls(options)),
        acceptor_(listen_on(loop_, options.listen)),
        signals_(loop_, SIGTERM, SIGINT, SIGHUP),
        hub_(loop_, options),
        timer_(loop_) {}

  void run() {
    spdlog::info("pg_automerge_sync {} is listening on {}://{}", PG_AUTOMERGE_VERSION, tls_ ? "wss" : "ws",
                 boost::lexical_cast<std::string>(acceptor_.local_endpoint()));
    accept();
    await_signal();
    loop_.run();
    spdlog::info("stopped");
  }

 private:
  void accept() {
    acceptor_.async_accept(loop_, [this](ErrorCode error, TcpSocket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        spdlog::error("could not accept a connection: {}", error.message());
        return timer_.set(200ms, [this] { accept(); });
      }
      std::make_shared<Socket>(hub_, gate_, sockets_, std::move(socket), tls_.get())->start();
      accept();
    });
  }

  void await_signal() {
    signals_.async_wait([this](ErrorCode /*error*/, int signal) {
      signal == SIGHUP ? reload() : stop();
      await_signal();
    });
  }

  void reload() try {
    gate_.reload();
    // Open connections share the old context's contents, which last as long as they do.
    tls_ = load_tls(options_);
    spdlog::info("reloaded the keys");
  } catch (const std::exception& error) {
    spdlog::error("could not reload: {}", error.what());
  }

  void stop() {
    if (hub_.is_stopping()) return;
    spdlog::info("stopping");
    acceptor_.close();
    hub_.stop([this] { await_sockets(Clock::now() + 2s); });
  }

  void await_sockets(Time deadline) {
    if (sockets_.empty()) return loop_.stop();
    for (Socket* socket : Socket::Registry(sockets_)) {
      if (!socket->is_websocket() || Clock::now() > deadline) socket->end();
    }
    timer_.set(10ms, [this, deadline] { await_sockets(deadline); });
  }

  const Options& options_;
  Gate gate_;
  std::unique_ptr<asio::ssl::context> tls_;
  // The loop's handlers own the sockets, so this must outlive it.
  Socket::Registry sockets_;
  Loop loop_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  tcp::acceptor acceptor_;
  asio::signal_set signals_;
  Hub hub_;
  Timer timer_;
};

}  // namespace

void serve(const Options& options) { Server(options).run(); }

}  // namespace pg_automerge::server
