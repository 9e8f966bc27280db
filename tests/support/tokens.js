// JSON Web Tokens, signed without the library that the sync server checks them with.
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';

/** @typedef {import('node:crypto').KeyObject} KeyObject */

export const SECRET = 'a secret that is only for tests, and long enough';

/** @param {unknown} part */
const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');

/** @type {(alg: string, key: string | Buffer | KeyObject, signed: string) => Buffer} */
function signature(alg, key, signed) {
  if (alg.toLowerCase() === 'none') return Buffer.alloc(0);
  const hash = `sha${alg.slice(2)}`;
  if (alg.startsWith('HS')) return createHmac(hash, key).update(signed).digest();
  return sign(hash, Buffer.from(signed), { key: /** @type {KeyObject} */ (key), dsaEncoding: 'ieee-p1363' });
}

/**
 * @param {unknown} claims
 * @param {{ alg?: string, key?: string | Buffer | KeyObject, kid?: string }} [signer]
 */
export function signToken(claims, { alg = 'HS256', key = SECRET, kid } = {}) {
  const signed = `${encode({ alg, typ: 'JWT', kid })}.${encode(claims)}`;
  return `${signed}.${signature(alg, key, signed).toString('base64url')}`;
}

/**
 * A signer for signToken(), with its public key also as an entry of a JWKS.
 * @param {'RS256' | 'ES256'} alg
 * @param {string} kid
 */
export function newSigner(alg, kid) {
  const { privateKey, publicKey } =
    alg === 'RS256'
      ? generateKeyPairSync('rsa', { modulusLength: 2048 })
      : generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return { alg, kid, key: privateKey, publicKey, jwk: { ...publicKey.export({ format: 'jwk' }), alg, kid } };
}

/**
 * A value for `exp` or `nbf`.
 * @param {number} seconds
 */
export const secondsFromNow = (seconds) => Math.ceil(Date.now() / 1000) + seconds;
