#include "server/auth/gate.h"

#include <uriparser/Uri.h>

#include <boost/algorithm/string.hpp>
#include <nlohmann/json.hpp>

namespace pg_automerge::server {
namespace {

using nlohmann::json;

std::string token_in_query(ByteView query) {
  UriQueryListA* items = nullptr;
  if (query.empty() || uriDissectQueryMallocA(&items, nullptr, query.begin(), query.end()) != URI_SUCCESS)
    return {};
  const Owned<UriQueryListA, uriFreeQueryListA> owned(items);
  for (; items != nullptr; items = items->next) {
    if (items->key == ByteView("token") && items->value != nullptr) return items->value;
  }
  return {};
}

std::string token_in_header(ByteView authorization) {
  constexpr ByteView kScheme = "Bearer ";
  if (!boost::istarts_with(authorization, kScheme)) return {};
  return boost::trim_copy(std::string(authorization.substr(kScheme.size())));
}

std::string token_in_cookie(ByteView header, const std::string& name) {
  std::vector<std::string> cookies;
  for (std::string& cookie : boost::split(cookies, header, [](char letter) { return letter == ';'; })) {
    boost::trim(cookie);
    if (cookie.starts_with(name + '=')) return cookie.substr(name.size() + 1);
  }
  return {};
}

// For a host with or without a port.
bool is_local(ByteView authority) {
  return std::ranges::any_of(std::array<ByteView, 3>{"localhost", "127.0.0.1", "[::1]"}, [=](ByteView host) {
    return authority.starts_with(host) && (authority.size() == host.size() || authority[host.size()] == ':');
  });
}

// Until a claim's time, or nothing if the token has no such claim.
std::optional<Duration> time_until(const json& claims, const char* name) {
  constexpr std::chrono::duration<double> kCentury = std::chrono::years(100);
  if (!claims.contains(name)) return std::nullopt;
  const auto left = std::chrono::duration<double>(claims.at(name).get<double>()) -
                    std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<Duration>(
      std::clamp<std::chrono::duration<double>>(left, -kCentury, kCentury));
}

void require_claim(const json& claims, const char* name, const std::string& wanted) {
  // A single value iterates as a list of one.
  const json values = claims.value(name, json());
  if (!wanted.empty() && std::find(values.begin(), values.end(), wanted) == values.end())
    throw BadLogin(std::string("the token's ") + name + " is not this server's");
}

Identity identity_of(const json& claims, const Options& options) {
  const std::string role = claims.value("role", options.anon_role);
  if (role.empty()) throw BadLogin("the token has no role");
  const std::optional<Duration> lifetime = time_until(claims, "exp");
  if (lifetime && *lifetime <= 0s) throw BadLogin("the token has expired");
  if (time_until(claims, "nbf").value_or(0s) > 0s) throw BadLogin("the token is not valid yet");
  return {role, claims.dump(), automerge::sha256(json::array({role, claims}).dump()),
          automerge::sha256(json::array({role, claims.value("sub", json())}).dump()),
          lifetime ? Clock::now() + *lifetime : Time::max()};
}

}  // namespace

Gate::Gate(const Options& options) : options_(options), keys_(options) {
  if (keys_.empty() && options.anon_role.empty())
    throw std::runtime_error(
        "no client could log in: set PG_AUTOMERGE_SYNC_JWT_SECRET, --jwks or --anon-role");
}

Identity Gate::admit(const Credentials& credentials) const {
  std::string token = token_in_query(credentials.query);
  if (token.empty()) token = token_in_header(credentials.authorization);
  if (token.empty()) {
    token = token_in_cookie(credentials.cookies, options_.cookie);
    if (token.empty() && options_.anon_role.empty()) throw BadLogin("a token is required");
    check_origin(credentials, !token.empty());
    if (token.empty()) return identity_of({{"role", options_.anon_role}}, options_);
  }
  try {
    const json claims = json::parse(keys_.verify(token));
    require_claim(claims, "aud", options_.audience);
    require_claim(claims, "iss", options_.issuer);
    return identity_of(claims, options_);
  } catch (const json::exception&) {
    throw BadLogin("the token's claims are malformed");
  }
}

void Gate::check_origin(const Credentials& credentials, bool has_cookie) const {
  const ByteView origin = credentials.origin;
  const auto allows = [&](const std::string& allowed) {
    return allowed == "*" ||
           boost::iequals(boost::trim_right_copy_if(allowed, [](char letter) { return letter == '/'; }),
                          origin);
  };
  if (origin.empty() || std::ranges::any_of(options_.allowed_origins, allows)) return;
  if (const size_t slashes = origin.find("://");
      options_.allowed_origins.empty() && slashes != ByteView::npos) {
    const ByteView page = origin.substr(slashes + 3);
    // A stranger can point a name of his own at this server, but the cookie will not be sent to that.
    if ((is_local(page) && is_local(credentials.host)) ||
        (has_cookie && boost::iequals(page, credentials.host)))
      return;
  }
  throw BadOrigin("this origin is not among --allow-origin");
}

}  // namespace pg_automerge::server
