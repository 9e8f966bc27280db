#include "postgres/store/signature.h"

#include "automerge/encoding/leb128.h"
#include "postgres/datum.h"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/hmac.h"
#include "common/sha2.h"
}

namespace pg_automerge::store {

varlena* sign(ByteView purpose, ByteView message) {
  Bytes input(purpose);
  automerge::append_unsigned(input, MyDatabaseId);
  input.append(message);
  varlena* signature = allocate_varlena(PG_SHA256_DIGEST_LENGTH);
  call_server([&] {
    pg_hmac_ctx* hmac = pg_hmac_create(PG_SHA256);
    if (pg_hmac_init(hmac, reinterpret_cast<const uint8*>(GetMockAuthenticationNonce()),
                     MOCK_AUTH_NONCE_LEN) < 0 ||
        pg_hmac_update(hmac, reinterpret_cast<const uint8*>(input.data()), input.size()) < 0 ||
        pg_hmac_final(hmac, reinterpret_cast<uint8*>(VARDATA(signature)), PG_SHA256_DIGEST_LENGTH) < 0) {
      elog(ERROR, "could not compute an HMAC: %s", pg_hmac_error(hmac));
    }
    pg_hmac_free(hmac);
  });
  return signature;
}

}  // namespace pg_automerge::store
