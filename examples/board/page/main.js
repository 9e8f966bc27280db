// Connects the page to the sync server, as the user that its address names.
import { initializeWasm } from '@automerge/automerge/slim';
import { Repo } from '@automerge/automerge-repo/slim';
import { IndexedDBStorageAdapter } from '@automerge/automerge-repo-storage-indexeddb';
import { SyncClient } from 'pg-automerge-repo/client';
import { LANES } from './cards.js';
import { byId } from './dom.js';
import { showLanes } from './lanes.js';
import { showRows } from './rows.js';
import { report } from './status.js';

/** @param {string} path */
const fetchJson = async (path) => (await fetch(path)).json();

const user = new URLSearchParams(location.search).get('user') === 'viewer' ? 'viewer' : 'editor';
document.querySelector(`nav [href="?user=${user}"]`)?.setAttribute('aria-current', 'page');

const [{ id, syncUrl, query, psql }] = await Promise.all([
  fetchJson('/board'),
  initializeWasm('/automerge.wasm'),
]);
byId('query').textContent = query;
byId('psql').textContent = psql;
showRows();

// With one storage for both users, the editor would send what the viewer was refused.
const repo = new Repo({ storage: new IndexedDBStorageAdapter(`board-${user}`) });
const client = new SyncClient(repo, {
  url: syncUrl,
  token: () => fetchJson(`/tokens/${user}`),
  heartbeatMs: 2000,
  onStatus: (connection) => report({ connection }),
});
report({ connection: client.status });

/**
 * A repo saves some time after an edit, and does not say when.
 * @param {import('./cards.js').BoardHandle} handle
 */
async function keepInBrowser(handle) {
  const heads = handle.heads().join();
  report({ isInBrowser: false });
  await repo.flush([handle.documentId]);
  if (handle.isReady() && handle.heads().join() === heads) report({ isInBrowser: true });
}

/** @param {import('./cards.js').BoardHandle} handle */
function showBoard(handle) {
  showLanes(handle, byId('lanes'));
  client.watch(handle, (board, refusal) => report({ board, refusal }));
  handle.on('change', () => keepInBrowser(handle));
  keepInBrowser(handle);
  byId('discard').onclick = () => client.dropUncommitted(handle);
  byId('add').onsubmit = (event) => {
    event.preventDefault();
    const title = /** @type {HTMLInputElement} */ (byId('new-title'));
    handle.change(({ cards }) => cards.push({ title: title.value, lane: LANES[0] }));
    title.value = '';
  };
}

await client.find(id).then(showBoard, () => report({ board: 'unavailable' }));
