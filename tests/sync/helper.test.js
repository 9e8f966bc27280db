// The client helper, `pg-automerge-repo/client`, against the real server.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import * as A from '@automerge/automerge';
import { generateAutomergeUrl, Repo } from '@automerge/automerge-repo';
import { NodeFSStorageAdapter } from '@automerge/automerge-repo-storage-nodefs';
import { build } from 'esbuild';
import { Refusal, SyncClient } from 'pg-automerge-repo/client';
import { eventually } from '../support/eventually.js';
import { newInstance, newProxy, newSyncDatabase } from '../support/sync-server.js';
import { secondsFromNow } from '../support/tokens.js';

const database = await newSyncDatabase();
const instance = await newInstance(database);

// A repo may still save after its test.
const folders = mkdtempSync(`${tmpdir()}/helper.`);
process.on('exit', () => rmSync(folders, { recursive: true, maxRetries: 5 }));
const newFolder = () => mkdtempSync(`${folders}/`);

/** A repo and its client, with a record of what the client reports. */
function connect(sub, { via = instance, storage, ...options } = {}) {
  const heard = { statuses: [], refusals: [], errors: [] };
  const repo = new Repo({ storage });
  const client = new SyncClient(repo, {
    url: via.url,
    token: () => database.token(sub),
    // No slowness may pass for a dead connection.
    heartbeatMs: 120_000,
    onStatus: (status) => heard.statuses.push(status),
    onRefusal: (refusal) => heard.refusals.push(refusal),
    onError: (error) => heard.errors.push(error),
    ...options,
  });
  after(() => client.close());
  return { repo, client, ...heard };
}

async function newNote({ repo, client }) {
  const handle = repo.create({ title: 'Plan', status: 'open' });
  await client.committed(handle);
  return handle;
}

const set = (handle, values) => handle.change((note) => Object.assign(note, values));
const contentOf = (handle) => database.content(handle.documentId);
const hasStatus = (client, status) => eventually(() => assert.equal(client.status, status));

/** What an application finds in its storage after a reload, before it connects. */
const reloaded = (folder, { documentId }) =>
  new Repo({ storage: new NodeFSStorageAdapter(folder) }).storageSubsystem.loadDoc(documentId);

function statesOf(client, handle) {
  const states = [];
  client.watch(handle, (state, refusal) => states.push(refusal?.code ?? state));
  return { states, reach: (state) => eventually(() => assert.equal(states.at(-1), state)) };
}

test('it bundles for a browser, without pg', async () => {
  const { metafile } = await build({
    entryPoints: ['pg-automerge-repo/client'],
    platform: 'browser',
    format: 'esm',
    bundle: true,
    write: false,
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  assert.ok(inputs.some((path) => path.endsWith('client/client.js')));
  assert.deepEqual(
    inputs.filter((path) => /node_modules\/(pg|ws)\b/.test(path)),
    [],
  );
});

test('it rejects options that could never work', () => {
  assert.throws(() => connect('editor', { url: 'https://127.0.0.1/' }), /ws:\/\//);
  assert.throws(() => connect('editor', { heartbeatMs: 0 }), /heartbeatMs/);
});

test('committed() resolves once the database has the edit, while others go on editing', async () => {
  const [editor, colleague] = [connect('editor'), connect('colleague')];
  const handle = await newNote(editor);
  const other = await colleague.client.find(handle.url);
  for (let round = 0; round < 5; round++) {
    set(other, { theirs: round });
    set(handle, { ours: round });
    const committed = editor.client.committed(handle);
    set(handle, { later: round });
    await committed;
    assert.equal((await contentOf(handle)).ours, round);
  }
  assert.deepEqual(editor.statuses, ['connected']);
});

test('an edit with no visible effect commits too', async () => {
  const editor = connect('editor');
  const handle = await newNote(editor);
  const before = handle.heads();
  set(handle, { title: 'Replaced' });
  await editor.client.committed(handle);
  handle.changeAt(before, (note) => A.splice(note, ['title'], 0, 0, 'Lost '));
  await editor.client.committed(handle);
  assert.deepEqual((await database.heads(handle.documentId)).toSorted(), A.getHeads(handle.doc()).toSorted());
});

test('a refusal rejects committed(), and an edit that repairs the content stores both', async () => {
  const { client, refusals, ...editor } = connect('editor');
  const handle = await newNote({ client, ...editor });
  const { states, reach } = statesOf(client, handle);
  await reach('committed');
  set(handle, { title: 'Kept', status: 'nonsense' });
  const refusal = await client.committed(handle).catch((error) => error);
  assert.ok(refusal instanceof Refusal);
  assert.deepEqual(
    [refusal.code, refusal.documentId, refusal.heads],
    ['23514', handle.documentId, A.getHeads(handle.doc())],
  );
  assert.match(refusal.message, /notes_status_check/);
  await assert.rejects(client.committed(handle), { code: '23514' });
  assert.equal(refusals[0], refusal);

  set(handle, { status: 'done' });
  await client.committed(handle);
  assert.deepEqual(await contentOf(handle), { title: 'Kept', status: 'done' });
  assert.deepEqual(
    states.filter((state, index) => state !== states[index - 1]),
    ['committed', 'pending', '23514', 'pending', 'committed'],
  );
});

test("a refused edit stays refused when others' edits arrive", async () => {
  const [editor, viewer] = [connect('editor'), connect('viewer')];
  const handle = await newNote(editor);
  const viewed = await viewer.client.find(handle.url);
  set(viewed, { mine: true });
  await assert.rejects(viewer.client.committed(viewed), { code: '42501' });
  set(handle, { status: 'done' });
  await eventually(() => assert.equal(viewed.doc().status, 'done'));
  await assert.rejects(viewer.client.committed(viewed), { code: '42501' });
});

test("another client's presence is no refusal, whatever it says", async () => {
  const [editor, colleague] = [connect('editor'), connect('colleague')];
  const handle = await newNote(editor);
  const other = await colleague.client.find(handle.url);
  const presence = [];
  handle.on('ephemeral-message', ({ message }) => presence.push(message));
  await eventually(() => {
    other.broadcast({ type: 'refused', code: '42501', message: 'No', heads: A.getHeads(other.doc()) });
    assert.equal(presence[0].type, 'refused');
  });
  assert.deepEqual(editor.refusals, []);
});

test('dropped edits leave the handle and its storage, and later ones commit', async () => {
  const folder = newFolder();
  const editor = connect('editor', { storage: new NodeFSStorageAdapter(folder) });
  // Beyond a kilobyte the repo stores edits beside its snapshot.
  const body = Array.from({ length: 2000 }, (_, index) => (index * index) % 997).join();
  const handle = editor.repo.create({ body, status: 'open' });
  await editor.client.committed(handle);
  await editor.repo.flush();
  set(handle, { status: 'nonsense' });
  await assert.rejects(editor.client.committed(handle), { code: '23514' });
  await editor.repo.flush();
  assert.equal((await reloaded(folder, handle)).status, 'nonsense');

  set(handle, { title: 'Depends on it' });
  const waiting = assert.rejects(editor.client.committed(handle), /dropped/);
  await editor.client.dropUncommitted(handle);
  await waiting;
  assert.deepEqual(A.toJS(handle.doc()), { body, status: 'open' });
  assert.deepEqual(A.toJS(await reloaded(folder, handle)), { body, status: 'open' });

  set(handle, { title: 'Afterwards' });
  await editor.client.committed(handle);
  assert.deepEqual(await contentOf(handle), { body, status: 'open', title: 'Afterwards' });
});

test('a save that is under way does not bring a dropped edit back', async () => {
  const folder = newFolder();
  const storage = new NodeFSStorageAdapter(folder);
  const editor = connect('editor', { storage });
  const handle = await newNote(editor);
  await editor.repo.flush();

  const save = storage.save.bind(storage);
  const held = [];
  storage.save = (key, data) =>
    key[1] === 'sync-state'
      ? save(key, data)
      : new Promise((resolve) => held.push(() => resolve(save(key, data))));
  set(handle, { status: 'nonsense' });
  const flushed = editor.repo.flush();
  await assert.rejects(editor.client.committed(handle), Refusal);
  await eventually(() => assert.ok(held.length > 0));
  storage.save = save;

  const dropped = editor.client.dropUncommitted(handle);
  await hasStatus(editor.client, 'connected');
  for (const release of held) release();
  await Promise.all([dropped, flushed]);
  assert.equal((await reloaded(folder, handle)).status, 'open');
});

test('after a reload, a stored edit is refused again and can be dropped from onRefusal', async () => {
  const { url } = await newNote(connect('editor'));
  const first = connect('viewer');
  const handle = await first.client.find(url);
  first.client.close();
  set(handle, { title: 'Mine' });

  const folder = newFolder();
  const stored = new NodeFSStorageAdapter(folder);
  await stored.save([handle.documentId, 'snapshot', 'all'], A.save(handle.doc()));
  const drops = [];
  const second = connect('viewer', {
    storage: stored,
    onRefusal: ({ documentId }) => drops.push(second.client.dropUncommitted(second.repo.handles[documentId])),
  });
  const again = await second.client.find(url);
  await eventually(() => assert.equal(again.doc().title, 'Plan'));
  await Promise.all(drops);
  await second.client.committed(again);
  assert.equal((await reloaded(folder, again)).title, 'Plan');
});

test('dropping a document that never committed deletes it', async () => {
  const folder = newFolder();
  const { repo, client } = connect('viewer', { storage: new NodeFSStorageAdapter(folder) });
  const handle = repo.create({ title: 'Mine' });
  await assert.rejects(client.committed(handle), { code: '42501' });
  await repo.flush();
  await client.dropUncommitted(handle);
  assert.ok(handle.isDeleted());
  assert.equal(await reloaded(folder, handle), null);
});

test('a removed document is unavailable, and its edits are refused', async () => {
  const editor = connect('editor');
  const handle = await newNote(editor);
  const { reach } = statesOf(editor.client, handle);
  await database.db.rows('DELETE FROM notes WHERE id = $1', handle.documentId);
  await reach('unavailable');
  set(handle, { title: 'Too late' });
  await assert.rejects(editor.client.committed(handle), { code: '55000' });
  await assert.rejects(connect('editor').client.find(handle.url), /unavailable/);
  await assert.rejects(editor.client.find(generateAutomergeUrl()), /unavailable/);
});

test('reconnect() has a refused edit judged with new rights', async () => {
  let sub = 'viewer';
  const { url } = await newNote(connect('editor'));
  const { client } = connect(sub, { token: () => database.token(sub) });
  const handle = await client.find(url);
  set(handle, { title: 'Promoted' });
  await assert.rejects(client.committed(handle), { code: '42501' });
  sub = 'colleague';
  client.reconnect();
  await client.committed(handle);
  assert.equal((await contentOf(handle)).title, 'Promoted');
});

test('find() and committed() outwait a server that is out of reach', async () => {
  const { url } = await newNote(connect('editor'));
  const proxy = await newProxy(instance);
  proxy.isOffline = true;
  const { repo, client, statuses } = connect('editor', { via: proxy });
  const created = repo.create({ title: 'Offline' });
  const waiting = Promise.all([client.find(url), client.committed(created)]);
  await eventually(() => assert.ok(Object.values(repo.handles).some((handle) => handle.isUnavailable())));
  proxy.isOffline = false;
  const [found] = await waiting;
  assert.equal(found.doc().title, 'Plan');
  assert.equal((await contentOf(created)).title, 'Offline');
  assert.deepEqual(statuses, ['offline', 'connected']);
});

test('it notices a silent connection, and both sides catch up', async () => {
  const proxy = await newProxy(instance);
  const [editor, colleague] = [connect('editor', { via: proxy, heartbeatMs: 200 }), connect('colleague')];
  const handle = await newNote(editor);
  const other = await colleague.client.find(handle.url);
  await eventually(() => {
    assert.equal(editor.client.status, 'connected');
    editor.statuses.length = 0;
    proxy.drop();
  });
  set(handle, { title: 'Unheard' });
  set(other, { status: 'done' });
  await editor.client.committed(handle);
  assert.equal(editor.statuses[0], 'offline');
  for (const each of [handle, other])
    await eventually(() => assert.deepEqual(A.toJS(each.doc()), { title: 'Unheard', status: 'done' }));
});

// A socket that is merely closed would also let go, after 30 seconds.
test('a silent connection does not keep Node alive after close()', { timeout: 25_000 }, async () => {
  const proxy = await newProxy(instance);
  const program = `
    import { Repo } from '@automerge/automerge-repo';
    import { SyncClient } from 'pg-automerge-repo/client';
    const [url, token] = process.argv.slice(1);
    const onStatus = (status) => (status === 'offline' ? client.close() : status === 'connected' && console.log());
    const client = new SyncClient(new Repo(), { url, token: () => token, heartbeatMs: 1000, onStatus });`;
  const args = ['--input-type=module', '--eval', program, proxy.url, database.token('editor')];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  after(() => child.kill());
  child.stdout.once('data', () => proxy.drop());
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});

test('it takes a fresh token before the old one expires', async (t) => {
  const exp = secondsFromNow(3600);
  const old = database.token('viewer', { exp });
  // Only this process thinks that the token is about to expire, so the server never closes the connection.
  t.mock.method(Date, 'now', () => exp * 1000 - 100);
  const answers = [];
  const { client, statuses, errors } = connect('viewer', {
    token: () => answers.shift()?.() ?? old,
  });
  await hasStatus(client, 'connected');
  answers.push(
    () => old,
    () => Promise.reject(new Error('The login service is down')),
    () => database.token('editor'),
  );
  await eventually(() => assert.deepEqual(statuses, ['connected', 'connecting', 'connected']));
  assert.deepEqual(
    errors.map(({ cause }) => cause.message),
    ['The login service is down'],
  );
});

test('after a denial it asks for other tokens, ever more slowly', async (t) => {
  t.mock.method(Math, 'random', () => 1 - 2 ** -53);
  const timers = t.mock.method(globalThis, 'setTimeout');
  const tokens = [
    database.token('editor', { exp: 1 }),
    'malformed',
    database.token('editor', { role: 'absent' }),
  ];
  const { client, statuses, errors } = connect('editor', {
    token: async () => tokens.shift() ?? database.token('editor'),
  });
  await eventually(() => assert.deepEqual([tokens, client.status], [[], 'connected']));
  assert.equal(statuses[0], 'denied');
  assert.ok(errors.length >= 2);
  const delays = timers.mock.calls.map(({ arguments: [, delay] }) => Math.round(delay));
  assert.deepEqual(
    delays.filter((delay) => [250, 500, 1000].includes(delay)),
    [250, 500, 1000],
  );
});

test('a token that expires on an open connection is replaced', async () => {
  const short = database.token('editor', { exp: secondsFromNow(1) });
  const editor = connect('editor', {
    token: () => (editor.statuses.includes('denied') ? database.token('editor') : short),
  });
  await eventually(() => assert.deepEqual(editor.statuses.slice(-2), ['denied', 'connected']));
  assert.equal((await contentOf(await newNote(editor))).title, 'Plan');
});

test('a token function that throws or hangs is called again', async () => {
  const answers = [() => assert.fail('No token'), () => new Promise(() => {})];
  const editor = connect('editor', {
    heartbeatMs: 200,
    token: () => answers.shift()?.() ?? database.token('editor'),
  });
  await newNote(editor);
  assert.equal(editor.errors[0].cause.message, 'No token');
});

test('a signal, close() and repo.shutdown() end the waiting', async () => {
  const proxy = await newProxy(instance);
  proxy.isOffline = true;
  for (const end of [({ client }) => client.close(), ({ repo }) => repo.shutdown()]) {
    const editor = connect('editor', { via: proxy });
    await hasStatus(editor.client, 'offline');
    const handle = editor.repo.create({ title: 'Plan' });
    const controller = new AbortController();
    const aborted = editor.client.committed(handle, { signal: controller.signal });
    controller.abort();
    await assert.rejects(aborted, { name: 'AbortError' });
    const waiting = assert.rejects(editor.client.committed(handle), /closed/);
    await end(editor);
    await waiting;
    assert.deepEqual(editor.statuses, ['offline', 'closed']);
  }
});
