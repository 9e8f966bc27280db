#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/websocket/teardown.hpp>

#include "server/support/base.h"

namespace pg_automerge::server {

namespace asio = boost::asio;
namespace beast = boost::beast;
using ErrorCode = boost::system::error_code;
using TcpSocket = asio::basic_stream_socket<asio::ip::tcp, Loop::executor_type>;

// A TCP stream with or without TLS, as one type, so that Beast is compiled once.
class Transport {
 public:
  using executor_type = TcpSocket::executor_type;

  // `tls` may be null.
  Transport(TcpSocket socket, asio::ssl::context* tls) : socket_(std::move(socket)) {
    if (tls != nullptr) tls_ = std::make_unique<asio::ssl::stream<TcpSocket&>>(socket_, *tls);
  }
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  executor_type get_executor() { return socket_.get_executor(); }
  TcpSocket& next_layer() { return socket_; }

  // It grows while the peer takes output.
  [[nodiscard]] uint64_t writes() const { return writes_; }

  void async_handshake(std::function<void(ErrorCode)> then) {
    if (!tls_) return then({});
    tls_->async_handshake(asio::ssl::stream_base::server, std::move(then));
  }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (!tls_) return socket_.async_read_some(buffers, std::forward<Handler>(handler));
    tls_->async_read_some(first_of<asio::mutable_buffer>(buffers),
                          Completion(std::forward<Handler>(handler)));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    ++writes_;
    if (!tls_) return socket_.async_write_some(buffers, std::forward<Handler>(handler));
    // A record for each of a message's small parts would cost more than the copy.
    constexpr size_t kRecordSize = 16 << 10;
    record_.resize(std::min(asio::buffer_size(buffers), kRecordSize));
    asio::buffer_copy(asio::buffer(record_), buffers);
    tls_->async_write_some(asio::const_buffer(record_.data(), record_.size()),
                           Completion(std::forward<Handler>(handler)));
  }

  // The close frames have already said what TLS's own farewell would.
  template <class Handler>
  friend void async_teardown(beast::role_type role, Transport& transport, Handler&& handler) {
    beast::websocket::async_teardown(role, transport.socket_, std::forward<Handler>(handler));
  }

 private:
  // Any handler as one type, so that TLS is compiled once too.
  class Completion {
   public:
    template <class Handler>
    explicit Completion(Handler handler)
        : call_([kept = std::make_shared<Handler>(std::move(handler))](ErrorCode error, size_t size) {
            (*kept)(error, size);
          }) {}

    void operator()(ErrorCode error, size_t size) const { call_(error, size); }

   private:
    std::function<void(ErrorCode, size_t)> call_;
  };

  template <class Buffer, class Buffers>
  static Buffer first_of(const Buffers& buffers) {
    const auto end = asio::buffer_sequence_end(buffers);
    const auto found = std::find_if(asio::buffer_sequence_begin(buffers), end,
                                    [](Buffer buffer) { return buffer.size() != 0; });
    return found != end ? Buffer(*found) : Buffer();
  }

  TcpSocket socket_;
  std::unique_ptr<asio::ssl::stream<TcpSocket&>> tls_;
  std::string record_;
  uint64_t writes_ = 0;
};

}  // namespace pg_automerge::server
