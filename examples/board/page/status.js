// Tells the user whether their edits are safe.
import { byId } from './dom.js';

/**
 * @typedef {object} Facts
 * @property {import('pg-automerge-repo/client').ConnectionStatus} connection
 * @property {import('pg-automerge-repo/client').DocumentState} [board] absent until the board has loaded
 * @property {import('pg-automerge-repo/client').Refusal} [refusal]
 * @property {boolean} [isInBrowser] whether IndexedDB has the last edit
 */

/** @type {(facts: Facts) => [tone: 'good' | 'waiting' | 'bad', text: string]} */
function describe({ connection, board, refusal, isInBrowser }) {
  if (board === 'unavailable') return ['bad', 'This board is gone from the database.'];
  if (refusal) return ['bad', `Not saved: ${refusal.message}`];
  if (connection === 'denied') return ['bad', 'The server refuses this login. Reload the page.'];
  if (!board) return ['waiting', 'Connecting…'];
  if (connection === 'connected')
    return board === 'committed' ? ['good', 'Saved in PostgreSQL.'] : ['waiting', 'Saving…'];
  const prefix = connection === 'connecting' ? 'Connecting…' : 'Offline.';
  if (board === 'committed') return ['waiting', `${prefix} Your edits are in PostgreSQL.`];
  return ['waiting', `${prefix} Your edits are ${isInBrowser ? 'kept in this browser' : 'not saved yet'}.`];
}

/** @type {Facts} */
const facts = { connection: 'connecting' };

/** @param {Partial<Facts>} news */
export function report(news) {
  const [tone, text] = describe(Object.assign(facts, news));
  byId('state').className = tone;
  byId('status').textContent = text;
  byId('discard').hidden = facts.board !== 'refused';
  byId('board').hidden = !facts.board || facts.board === 'unavailable';
}
