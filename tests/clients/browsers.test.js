// Plain automerge-repo in Chromium and in Node, on two instances, while things break around them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { after, test } from 'node:test';
import { build } from 'esbuild';
import { eventually } from '../support/eventually.js';
import { newServer } from '../support/server.js';
import { newInstance, newProxy, newStockClient, newSyncDatabase } from '../support/sync-server.js';
import { newBrowser } from './chromium.js';
import { Writer } from './writer.js';

const PAGE = `
  import { initializeWasm, Repo } from '@automerge/automerge-repo/slim';
  import { WebSocketClientAdapter } from '@automerge/automerge-repo-network-websocket';
  import { Writer } from './writer.js';

  export async function start({ url, id, letter }) {
    await initializeWasm('/automerge.wasm');
    const repo = new Repo({ network: [new WebSocketClientAdapter(url, 1000)] });
    // The adapter waits only a second for its server, and then the document would be unavailable.
    await new Promise((resolve) => repo.networkSubsystem.once('peer', resolve));
    globalThis.writer = new Writer(await repo.find(id), letter);
  }`;

async function servePage() {
  const stdin = { contents: PAGE, resolveDir: 'tests/clients' };
  const { outputFiles } = await build({ stdin, bundle: true, globalName: 'page', write: false });
  const wasm = readFileSync(new URL(import.meta.resolve('@automerge/automerge/automerge.wasm')));
  const files = {
    '/page.js': ['text/javascript', outputFiles[0].text],
    '/automerge.wasm': ['application/wasm', wasm],
  };
  const http = createServer(({ url }, response) => {
    const [type, body] = files[url] ?? [
      'text/html',
      '<meta charset="utf-8"><script src="/page.js"></script>',
    ];
    response.writeHead(200, { 'content-type': type }).end(body);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  after(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}/`;
}

const postgres = newServer().start();
const database = await newSyncDatabase(await postgres.connect());
const instances = [await newInstance(database), await newInstance(database)];
const [browser, pageUrl] = await Promise.all([newBrowser(), servePage()]);
const id = await database.db.value("INSERT INTO notes (title) VALUES ('Plan') RETURNING id");
await database.db.rows(
  `SELECT automerge_store.save(
    $1, automerge_set(automerge_store.lock($1, of => 'notes'), '{text}', '""')::bytea, of => 'notes')`,
  id,
);

async function inChromium(instance, letter) {
  const proxy = await newProxy(instance);
  const tab = await browser.newPage();
  await tab.goto(pageUrl);
  const url = `${proxy.url}/?token=${database.token('editor')}`;
  await tab.evaluate((settings) => globalThis.page.start(settings), { url, id, letter });
  const call = (method) => () => tab.evaluate((name) => globalThis.writer[name](), method);
  return { letter, proxy, report: call('report'), stop: call('stop') };
}

async function inNode(instance, letter) {
  const { repo, proxy } = await newStockClient(instance, database.token('colleague'));
  const writer = new Writer(await repo.find(id), letter);
  after(() => writer.stop());
  return { letter, proxy, report: () => writer.report(), stop: () => writer.stop() };
}

const writers = [
  await inChromium(instances[0], 'a'),
  await inChromium(instances[1], 'b'),
  await inNode(instances[0], 'c'),
  await inNode(instances[1], 'd'),
];
const reports = () => Promise.all(writers.map((writer) => writer.report()));

async function everyoneTypes() {
  const before = await reports();
  await eventually(async () => {
    for (const [index, { typed }] of (await reports()).entries()) assert.ok(typed > before[index].typed + 2);
  });
}

/** Waits until the database and every writer have all that has been typed so far. */
async function everyoneCatchesUp() {
  const before = await reports();
  await eventually(async () => {
    for (const content of [await database.content(id), ...(await reports()).map((report) => report.content)])
      writers.forEach(({ letter }, index) =>
        assert.ok((content[letter] ?? 0) >= before[index].typed, letter),
      );
  });
}

async function restartPostgres() {
  postgres.start();
  database.db = await postgres.connect();
}

test("all four see each other's edits", async () => {
  await everyoneTypes();
  await everyoneCatchesUp();
});

test('they catch up after losing bytes in either direction, on connections that the server thinks alive', async () => {
  const losses = ['client', 'server', ['client', 'server'], 'client'];
  writers.forEach(({ proxy }, index) => proxy.drop(losses[index]));
  await everyoneTypes();
  for (const { proxy } of writers) proxy.cut('client');
  await everyoneCatchesUp();
});

test('the clients of a killed instance go on with the other', async () => {
  for (const { proxy } of writers) proxy.target = instances[1];
  await instances[0].kill();
  await everyoneTypes();
  await everyoneCatchesUp();
  await instances[0].start();
});

test('every edit that was reported as committed outlives the database and both instances', async () => {
  await everyoneTypes();
  await postgres.kill();
  await Promise.all(instances.map((instance) => instance.kill()));
  const reported = new Set((await reports()).flatMap((report) => report.reportedHeads));
  await restartPostgres();
  // No instance is running, so no client has been able to send anything again.
  const stored = await database.db.value(
    "SELECT array_agg(hash) FROM automerge_changes_meta(automerge_store.document($1, of => 'notes'))",
    id,
  );
  assert.ok(reported.size > writers.length);
  assert.deepEqual(
    [...reported].filter((hash) => !stored.includes(hash)),
    [],
  );
  writers.forEach(({ proxy }, index) => (proxy.target = instances[index % 2]));
  await Promise.all(instances.map((instance) => instance.start()));
  await everyoneCatchesUp();
});

test('edits made while the database is down are stored when it is back', async () => {
  await postgres.kill();
  await everyoneTypes();
  await restartPostgres();
  await everyoneCatchesUp();
});

test('in the end all have the same heads and content as the database, with every keystroke', async () => {
  await Promise.all(writers.map((writer) => writer.stop()));
  await eventually(async () => {
    const stored = { heads: (await database.heads(id)).toSorted(), content: await database.content(id) };
    for (const [index, { heads, content, typed }] of (await reports()).entries()) {
      assert.deepEqual({ heads, content }, stored);
      assert.equal(content.text.split(writers[index].letter).length - 1, typed);
    }
  });
});
