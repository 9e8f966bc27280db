#pragma once

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <list>
#include <set>

#include "server/auth/gate.h"
#include "server/hub/hub.h"
#include "server/net/transport.h"
#include "server/support/allowance.h"

namespace pg_automerge::server {

// One accepted connection: an HTTP request, and then either its answer or a WebSocket. It lasts while it has
// an operation under way, or waits for its client to want input.
class Socket final : public Link, public std::enable_shared_from_this<Socket> {
 public:
  using Registry = std::set<Socket*>;

  Socket(Hub& hub, const Gate& gate, Registry& registry, TcpSocket socket, asio::ssl::context* tls);
  ~Socket() override;

  void start();
  // Drops the connection at once.
  void end();
  [[nodiscard]] bool is_websocket() const { return is_websocket_; }

  void send(Frame frame) override;
  [[nodiscard]] size_t queued_bytes() const override { return queued_bytes_; }
  void resume() override;
  void close(CloseCode code) override;

 private:
  using Request = beast::http::request<beast::http::empty_body>;

  void read_request();
  void route(const Request& request);
  void respond(beast::http::status status, std::string body);
  void upgrade(const Request& request, ByteView query);
  void expect_pongs(bool is_reading);
  void expect_progress();
  void read();
  void take_message(ErrorCode error);
  void write();
  void note_written(ErrorCode error);
  void end_after(Duration delay);

  Hub& hub_;
  const Gate& gate_;
  Registry& registry_;
  beast::websocket::stream<Transport, false> stream_;
  beast::flat_buffer input_;
  bool is_websocket_ = false;
  bool has_ended_ = false;
  Timer deadline_;

  std::weak_ptr<Client> client_;
  Allowance allowance_;
  Timer throttle_;
  std::shared_ptr<Socket> self_while_paused_;

  std::list<Frame> output_;  // the first is being written
  size_t queued_bytes_ = 0;
  std::optional<CloseCode> close_code_;
};

}  // namespace pg_automerge::server
