// Small inputs that describe far more than the default memory limit admits.
import { deflateRawSync } from 'node:zlib';
import { blob, changeChunk, documentChunk, frame, join, longList, repeated, unsigned } from './chunks.js';

const BILLIONS = 3e9;

/** @returns {Record<string, Buffer>} */
export function bombs() {
  /** @type {(changes: Record<number, string | Buffer>, ops: Record<number, string | Buffer>, actor?: string) => Buffer} */
  const save = (changes, ops, actor = 'ee') =>
    documentChunk({
      actors: [actor],
      heads: ['11'.repeat(32)],
      changes: { 0x01: '7f00', ...changes },
      ops,
      headRows: '00',
    });
  const zeros = deflateRawSync(Buffer.alloc(2 ** 28));
  const megaKey = repeated(1e6, blob(Buffer.alloc(1e4, 'k')));
  const sets = {
    0x34: unsigned(1e6),
    0x42: repeated(1e6, '01'),
    0x56: repeated(1e6, '00'),
    0x70: repeated(1e6, '00'),
  };
  return {
    'operations in a change': longList(BILLIONS, 'ee'),
    'operations in a save': save({}, { 0x42: repeated(BILLIONS, '01') }),
    'operations in a bundle': frame(3, '00 01 01ee 00 01 42', blob(repeated(BILLIONS, '01'))),
    'changes in a save': save({ 0x01: repeated(BILLIONS, '00') }, {}),
    'dependencies in a save': save({ 0x40: repeated(1, unsigned(BILLIONS)) }, {}),
    'successors in a save': save({}, { 0x42: '7f01', 0x80: repeated(1, unsigned(BILLIONS)) }),
    'a long key, repeated': changeChunk({ actor: 'ee', ops: { 0x15: megaKey, ...sets } }),
    'a long message, repeated': save({ 0x01: repeated(1e6, '00'), 0x35: megaKey }, {}),
    'a long actor id, repeated': save({ 0x01: repeated(1e6, '00') }, {}, 'ee'.repeat(1e4)),
    'a deflated change': join('856f4a83 00000000 02', blob(zeros)),
    'a deflated column': save({}, { 0x5f: zeros }),
  };
}
