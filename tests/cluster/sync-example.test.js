// Two processes of examples/sync.js, on the table of docs/sync.md.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { after, test } from 'node:test';
import { eventually } from '../support/eventually.js';
import { blocksOf } from '../support/pages.js';
import { newServer } from '../support/server.js';

// Sooner than the example's heartbeat, so that only a notification can have brought the news.
const PROMPTLY_MS = 8000;

const server = newServer().start();
let db = await server.connect();
await db.query(`CREATE EXTENSION pg_automerge; ${blocksOf('docs/sync.md')[0].code}`);

async function startPeer(name) {
  await db.query(`CREATE ROLE ${name} LOGIN; GRANT SELECT, UPDATE ON docs TO ${name}`);
  const child = spawn(process.execPath, ['examples/sync.js', 'plan'], {
    env: { ...process.env, PGHOST: server.host, PGUSER: name },
  });
  after(() => child.kill());
  const peer = { child, type: (line) => child.stdin.write(`${line}\n`) };
  createInterface(child.stdout).on('line', (line) => (peer.doc = JSON.parse(line)));
  createInterface(child.stderr).on('line', (line) => (peer.status = line));
  return peer;
}

const peers = [await startPeer('first'), await startPeer('second')];
const [first, second] = peers;
const allAre = (status, some = peers) =>
  eventually(() => some.forEach((peer) => assert.match(peer.status, status)));
const expected = {};

function edit(peer, key, value) {
  expected[key] = value;
  peer.type(`${key}=${value}`);
}

const assertInStep = (some = peers) =>
  eventually(async () => {
    for (const peer of some) assert.deepEqual(peer.doc, expected);
    assert.deepEqual(await db.value('SELECT doc::jsonb FROM docs'), expected);
  }, PROMPTLY_MS);

test('edits travel both ways', async () => {
  await allAre(/^online/);
  for (let round = 0; round < 3; round++) {
    edit(first, 'title', `it's "plan" ${round}`);
    await assertInStep();
    for (let burst = 0; burst < 5; burst++)
      for (const [index, peer] of peers.entries()) edit(peer, `by${index}`, `${round}.${burst}`);
    await assertInStep();
  }
});

test('a peer that was cut off catches up, and hands in its own edits', async () => {
  await db.query('ALTER ROLE second NOLOGIN');
  await db.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'second'");
  await allAre(/^offline/, [second]);
  edit(first, 'missed', 'yes');
  await assertInStep([first]);
  edit(second, 'offline', 'yes');
  await eventually(() => assert.equal(second.doc.offline, 'yes'));
  assert.equal(second.doc.missed, undefined);

  await db.query('ALTER ROLE second LOGIN');
  await assertInStep();
});

test('both come back after a server restart', async () => {
  server.stop();
  await allAre(/^offline/);
  edit(first, 'down0', 'a');
  edit(second, 'down1', 'b');
  db = await server.start().connect();
  await assertInStep();
});

test('a row that moved backwards is healed', async () => {
  const backup = await db.value('SELECT doc FROM docs');
  edit(first, 'late', 'yes');
  await assertInStep();
  await db.query('UPDATE docs SET doc = $1', [backup]);
  await assertInStep();
});

test('a peer stores its last edit before it exits', async () => {
  edit(first, 'last', 'word');
  first.child.stdin.end();
  assert.deepEqual(await once(first.child, 'exit'), [0, null]);
  await assertInStep([second]);
});
