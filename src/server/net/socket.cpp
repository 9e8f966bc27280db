#include "server/net/socket.h"

#include <spdlog/spdlog.h>

#include "server/hub/client.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {
namespace {

namespace http = beast::http;
namespace websocket = beast::websocket;

constexpr uint32_t kLargestHeader = 32 << 10;
// Pings go out between fragments, so a large message does not pass for a dead connection.
constexpr size_t kFragmentSize = 256 << 10;
constexpr size_t kLargestKeptBuffer = 16 << 10;

ByteView view_of(beast::string_view text) { return {text.data(), text.size()}; }

}  // namespace

Socket::Socket(Hub& hub, const Gate& gate, Registry& registry, TcpSocket socket, asio::ssl::context* tls)
    : hub_(hub),
      gate_(gate),
      registry_(registry),
      stream_(std::move(socket), tls),
      deadline_(hub.loop),
      allowance_(hub.options.max_rate),
      throttle_(hub.loop) {
  registry_.insert(this);
}

Socket::~Socket() {
  if (const std::shared_ptr<Client> client = client_.lock()) client->note_disconnected();
  metrics.queued_bytes -= queued_bytes_;
  registry_.erase(this);
}

void Socket::start() {
  ErrorCode ignored;
  std::ignore = stream_.next_layer().next_layer().set_option(asio::ip::tcp::no_delay(true), ignored);
  end_after(hub_.options.timeout());
  stream_.next_layer().async_handshake([self = shared_from_this()](ErrorCode error) {
    if (!error) self->read_request();
  });
}

void Socket::end_after(Duration delay) {
  deadline_.set(delay, [this] { end(); });
}

void Socket::end() {
  const std::shared_ptr<Socket> self = std::move(self_while_paused_);
  has_ended_ = true;
  if (const std::shared_ptr<Client> client = std::exchange(client_, {}).lock()) client->note_disconnected();
  ErrorCode ignored;
  std::ignore = stream_.next_layer().next_layer().close(ignored);
}

void Socket::read_request() {
  auto parser = std::make_shared<http::request_parser<http::empty_body>>();
  parser->header_limit(kLargestHeader);
  http::async_read(
      stream_.next_layer(), input_, *parser, [self = shared_from_this(), parser](ErrorCode error, size_t) {
        self->input_.clear();
        error ? self->respond(http::status::bad_request, "bad request\n") : self->route(parser->get());
      });
}

void Socket::route(const Request& request) {
  const ByteView target = view_of(request.target());
  const ByteView path = target.substr(0, target.find('?'));
  if (websocket::is_upgrade(request))
    return upgrade(request, target.substr(std::min(path.size() + 1, target.size())));
  if (request.method() != http::verb::get)
    return respond(http::status::method_not_allowed, "only GET is served\n");
  if (path == "/metrics") return respond(http::status::ok, metrics.render());
  if (path != "/health") return respond(http::status::not_found, "connect with a WebSocket\n");
  hub_.is_healthy() ? respond(http::status::ok, "ok\n")
                    : respond(http::status::service_unavailable, "no database\n");
}

void Socket::respond(http::status status, std::string body) {
  constexpr int kHttp11 = 11;
  auto response = std::make_shared<http::response<http::string_body>>(status, kHttp11, std::move(body));
  response->set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response->keep_alive(false);
  response->prepare_payload();
  http::async_write(stream_.next_layer(), *response,
                    [self = shared_from_this(), response](ErrorCode, size_t) {});
}

void Socket::upgrade(const Request& request, ByteView query) {
  if (hub_.is_stopping()) return respond(http::status::service_unavailable, "the server is stopping\n");
  std::optional<Identity> identity;
  std::string refusal;
  try {
    identity = gate_.admit({query, view_of(request[http::field::authorization]),
                            view_of(request[http::field::cookie]), view_of(request[http::field::origin]),
                            view_of(request[http::field::host])});
  } catch (const BadLogin& error) {
    refusal = error.what();
    ++metrics.logins_refused;
    spdlog::info("refused a connection with origin {:?}: {}", view_of(request[http::field::origin]), refusal);
    if (dynamic_cast<const BadOrigin*>(&error) != nullptr)
      return respond(http::status::forbidden, refusal + '\n');
  }

  expect_pongs(true);
  stream_.read_message_max(hub_.options.max_message_bytes);
  stream_.write_buffer_bytes(kFragmentSize);
  stream_.binary(true);
  stream_.async_accept(request, [this, self = shared_from_this(), identity, refusal](ErrorCode error) {
    if (error) return;
    is_websocket_ = true;
    deadline_.cancel();
    if (!identity) {
      send(error_frame({hub_.peer_id}, refusal));
      return close(CloseCode::kBadToken);
    }
    client_ = hub_.admit(*this, *identity);
    read();
  });
}

// Beast pings after half of the idle time.
void Socket::expect_pongs(bool is_reading) {
  const Duration timeout = is_reading ? hub_.options.timeout() : websocket::stream_base::none();
  stream_.set_option(websocket::stream_base::timeout{timeout, timeout, true});
}

// While nothing is read, the only sign of life is that output moves.
void Socket::expect_progress() {
  deadline_.set(hub_.options.timeout(), [this, writes = stream_.next_layer().writes()] {
    output_.empty() || stream_.next_layer().writes() != writes ? expect_progress() : end();
  });
}

void Socket::resume() {
  if (self_while_paused_ && !throttle_.is_set()) read();
}

void Socket::read() {
  const std::shared_ptr<Client> client = client_.lock();
  if (!client) return;
  self_while_paused_ = shared_from_this();
  if (const Duration wait = allowance_.wait(); wait > 0s)
    return throttle_.set(wait + 5ms, [this] { read(); });
  const bool is_paused = !client->wants_input();
  if (is_paused != deadline_.is_set()) {
    expect_pongs(!is_paused);
    is_paused ? expect_progress() : deadline_.cancel();
  }
  if (is_paused) return;
  stream_.async_read(
      input_, [self = std::move(self_while_paused_)](ErrorCode error, size_t) { self->take_message(error); });
}

void Socket::take_message(ErrorCode error) {
  if (error) {
    spdlog::log(error == websocket::error::message_too_big ? spdlog::level::info : spdlog::level::debug,
                "a connection has ended: {}", error.message());
    return end();
  }
  ++metrics.messages_received;
  metrics.received_bytes += input_.size();
  allowance_.spend(1);
  if (const std::shared_ptr<Client> client = client_.lock())
    client->receive({static_cast<const char*>(input_.data().data()), input_.size()});
  input_.clear();
  if (input_.capacity() > kLargestKeptBuffer) input_.shrink_to_fit();
  read();
}

void Socket::send(Frame frame) {
  if (has_ended_ || close_code_) return;
  queued_bytes_ += frame.size();
  metrics.queued_bytes += frame.size();
  output_.push_back(std::move(frame));
  if (output_.size() == 1) write();
}

void Socket::close(CloseCode code) {
  if (has_ended_ || close_code_) return;
  close_code_ = code;
  client_.reset();
  end_after(2s);
  if (output_.empty()) write();
  self_while_paused_.reset();
}

void Socket::write() {
  if (output_.empty()) {
    if (!close_code_) return;
    return stream_.async_close(std::to_underlying(*close_code_),
                               [self = shared_from_this()](ErrorCode) { self->end(); });
  }
  const Frame& frame = output_.front();
  const ByteView data = frame.data ? frame.data->view() : ByteView();
  const std::array<asio::const_buffer, 2> parts = {asio::buffer(frame.head),
                                                   asio::buffer(data.data(), data.size())};
  stream_.async_write(parts,
                      [self = shared_from_this()](ErrorCode error, size_t) { self->note_written(error); });
}

void Socket::note_written(ErrorCode error) {
  // The peer may have left messages behind, which are still to be read.
  if (error && (self_while_paused_ || close_code_)) return end();
  const size_t size = output_.front().size();
  const bool was_full = queued_bytes_ > hub_.options.max_queued_bytes;
  output_.pop_front();
  queued_bytes_ -= size;
  metrics.queued_bytes -= size;
  ++metrics.messages_sent;
  metrics.sent_bytes += size;
  write();
  if (!was_full || queued_bytes_ > hub_.options.max_queued_bytes) return;
  if (const std::shared_ptr<Client> client = client_.lock()) client->note_drained();
  resume();
}

}  // namespace pg_automerge::server
