import { byId, element } from './dom.js';

const POLL_MS = 250;

/** Keeps showing the result of the server's query. */
export async function showRows() {
  /** @type {(string | null)[][] | undefined} */
  const rows = await fetch('/rows')
    .then((response) => response.json())
    .catch(() => undefined);
  byId('stale').hidden = rows !== undefined;
  const lines = rows?.map((row) => element('tr', {}, ...row.map((cell) => element('td', {}, cell ?? ''))));
  if (lines) byId('rows').replaceChildren(...lines);
  setTimeout(showRows, POLL_MS);
}
