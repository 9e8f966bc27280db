const MARGIN_MS = 30_000;
const SHORTEST_WAIT_MS = 250;
// A timer that is set for any longer fires at once.
const LONGEST_WAIT_MS = 2 ** 31 - 1;

function expiryOf(token: string): number | undefined {
  try {
    const claims = token.split('.')[1] ?? '';
    const { exp } = JSON.parse(atob(claims.replaceAll('-', '+').replaceAll('_', '/')));
    return typeof exp === 'number' ? exp * 1000 : undefined;
  } catch {
    // The server is the judge of a malformed token.
    return undefined;
  }
}

/**
 * How long to wait before asking for this token's successor. There is no answer for a token that never expires,
 * nor for one that seems to have expired: this clock may be wrong, and the server will say.
 */
export function renewalDelay(token: string): number | undefined {
  const remaining = (expiryOf(token) ?? 0) - Date.now();
  if (remaining <= 0) return undefined;
  return Math.min(Math.max(remaining - MARGIN_MS, remaining / 2, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
}
