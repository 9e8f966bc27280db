// The engine of @automerge/automerge: the oracle of the tests and the peer of the benchmark.
import { createRequire } from 'node:module';

/** @typedef {ReturnType<typeof import('@automerge/automerge').getBackend>} Reference */

// The package's own load() also builds JavaScript objects, which neither use needs.
const entry = import.meta.resolve('@automerge/automerge');
const engine = createRequire(entry)('../wasm_bindgen_output/nodejs/automerge_wasm.cjs');

/** @type {(actor?: string) => Reference} */
export const create = (actor) => engine.create({ actor });

/** @type {(bytes: Uint8Array, actor?: string) => Reference} */
export const load = (bytes, actor) => engine.load(bytes, { actor });

/**
 * Loads a document for the length of a call. The library's memory is not garbage-collected in time.
 * @template T
 * @param {Uint8Array} bytes
 * @param {(doc: Reference) => T} use
 */
export function withLoaded(bytes, use) {
  const doc = load(bytes);
  try {
    return use(doc);
  } finally {
    doc.free();
  }
}

/** @type {(bytes: Uint8Array) => Buffer} */
export const buffer = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** @type {(doc: Reference) => Buffer} */
export const canonical = (doc) => buffer(doc.saveNoCompress());

/**
 * A JavaScript value under the jsonb mapping, as JSON.parse would give it.
 * @param {unknown} value
 * @returns {unknown}
 */
export function asJson(value) {
  if (typeof value === 'string') return value.replaceAll('\0', '\ufffd');
  if (typeof value === 'bigint') return Number(value);
  if (typeof value === 'number') return Number.isFinite(value) ? value + 0 : null;
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return buffer(value).toString('base64');
  if (Array.isArray(value)) return value.map(asJson);
  const entries = Object.entries(value).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return Object.fromEntries(entries.map(([key, item]) => [asJson(key), asJson(item)]));
}

/** @type {(doc: Reference, heads?: string[]) => unknown} */
export const content = (doc, heads) => asJson(doc.materialize('_root', heads));
