// Starting, watching, reloading and stopping the server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { describe, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Instance } from '../support/sync-instance.js';
import { newInstance, newSyncDatabase, newUnjoinedClient, newWireClient } from '../support/sync-server.js';
import { newSigner } from '../support/tokens.js';
import { newFile, writeCertificate } from './files.js';
import { addGates, closeGate, lockRow } from './gate.js';
import { assertClosed, commit, edit, newReader, reaches, refusalOf, roundTrip, storedNote } from './notes.js';

const database = await newSyncDatabase();
const { db, roles, connectionString } = database;
await addGates(database);
await db.query(`
  CREATE ROLE ${roles.member}_bypasser BYPASSRLS ROLE ${roles.login};
  CREATE ROLE ${roles.member}_super SUPERUSER ROLE ${roles.login};
  GRANT ${roles.owner} TO ${roles.login};
  CREATE TABLE numbered (body text, id bigint PRIMARY KEY);
  SELECT automerge_store.attach('numbered', mirror => '{body}')`);
const bare = await newDatabase();
const instance = await newInstance(database);
const editor = database.token('editor');

describe('the server exits with a message for', { concurrency: 4 }, () => {
  const notes = (...args) => ['--table', 'notes', ...args, connectionString];
  const [certificate, another] = [writeCertificate(), writeCertificate()];
  const cases = {
    'a login that does not exist': [[`${connectionString} user=nobody_at_all`], /nobody_at_all/],
    'a database that does not exist': [[`${connectionString} dbname=nowhere`], /nowhere/],
    'a database without the store': [[`${connectionString} dbname=${bare.database}`], /pg_automerge_store/],
    'a table that does not exist': [['--table', 'nowhere', connectionString], /nowhere/],
    'a table that is not live': [['--table', 'members', connectionString], /members/],
    'a table with integer ids': [['--table', 'numbered', connectionString], /integer ids/],
    'an --anon-role that does not exist': [notes('--anon-role', 'nobody_at_all'), /nobody_at_all/],
    'an --anon-role that is a superuser': [notes('--anon-role', `${roles.member}_super`), /_super/],
    'an --anon-role that bypasses row security': [
      notes('--anon-role', `${roles.member}_bypasser`),
      /_bypasser/,
    ],
    'an --anon-role that owns the table': [notes('--anon-role', roles.owner), new RegExp(roles.owner)],
    'a secret of 31 bytes': [notes(), /32/, { PG_AUTOMERGE_SYNC_JWT_SECRET: 'x'.repeat(31) }],
    'a --jwks that is no JSON': [notes('--jwks', newFile('keys')), /--jwks .* must be JSON/],
    'a --jwks in UTF-16': [notes('--jwks', newFile(Buffer.from('\ufeff{"keys": []}', 'utf16le'))), /UTF-8/],
    'a --jwks that does not exist': [notes('--jwks', `${newFile()}.absent`), /absent/],
    'a certificate without a key': [notes('--tls-cert', certificate.cert), /--tls-key/],
    'a key of another certificate': [notes('--tls-cert', certificate.cert, '--tls-key', another.key), /key/i],
    'a port that is taken': [notes('--listen', `127.0.0.1:${instance.port}`), /in use/],
    'a port beyond 65535': [notes('--listen', '127.0.0.1:65536'), /listen/],
    'an unknown option': [notes('--no-such-option'), /no-such-option/],
    'an unknown log level': [notes('--log-level', 'loud'), /log-level/],
    'a pool of 0': [notes('--pool', '0'), /pool/],
  };
  for (const [name, [args, message, env]] of Object.entries(cases))
    test(name, async () => {
      const failing = new Instance(args, env);
      const status = await failing.run();
      assert.ok(status > 0, `${status}: ${failing.log}`);
      assert.match(failing.log, message);
      assert.doesNotMatch(failing.log, /Sanitizer|runtime error/);
    });
});

describe('a running server', { concurrency: true }, () => {
  test('has each option of the documentation in --help', async () => {
    const asked = new Instance(['--help']);
    assert.equal(await asked.run(), 0);
    const page = readFileSync(new URL('../../docs/sync-server.md', import.meta.url), 'utf8');
    const options = page.match(/(?<=`)--[a-z-]+/g);
    assert.deepEqual(
      options.filter((option) => !asked.log.includes(option)),
      [],
    );
  });

  test("finds its database by --database or by libpq's variables, and keeps to --pool", async () => {
    const note = await storedNote(database);
    const variables = { PGDATABASE: db.database, PGUSER: roles.login };
    for (const [name, connectionString, env] of [
      ['option', `--database=${database.connectionString}`],
      ['variables', '--log-level=info', variables],
    ]) {
      const found = await newInstance(
        { connectionString },
        { args: ['--pool', '2'], env: { ...env, PGAPPNAME: name } },
      );
      await Promise.all(Array.from({ length: 8 }, () => newReader(found, editor, note)));
      const backends = await db.value(
        'SELECT count(*)::int FROM pg_stat_activity WHERE application_name = $1',
        name,
      );
      assert.ok(backends === 2 || backends === 3, `${backends}`);
    }
  });

  test('answers /health, and 404 elsewhere', async () => {
    assert.equal((await instance.get('/health')).status, 200);
    assert.equal((await instance.get('/nowhere')).status, 404);
  });

  test('counts in /metrics, which hold no ids', async () => {
    const [counted, note] = [await newInstance(database), await storedNote(database)];
    const before = await counted.metrics();
    const client = await newReader(counted, editor, note);
    await commit(client, note, { title: 'Counted' });
    edit(client, note, { status: 'lost' });
    await refusalOf(client, note);

    const { headers, body } = await counted.get('/metrics');
    assert.match(headers['content-type'], /^text\/plain/);
    for (const line of body.trimEnd().split('\n'))
      assert.match(
        line,
        /^(# (HELP|TYPE) pg_automerge_sync_\w+ .+|pg_automerge_sync_\w+(\{.+\})? [\d.e+-]+)$/,
      );
    for (const id of [note.id, client.senderId, roles.member]) assert.ok(!body.includes(id), id);
    const during = await counted.metrics();
    assert.deepEqual([before.connections, during.connections], [0, 1]);
    client.end();
    await eventually(async () => assert.equal((await counted.metrics()).connections, 0));
  });

  test("logs one line an event, whatever a client's names hold", async () => {
    const talkative = await newInstance(database, { args: ['--log-level', 'debug'] });
    const name = 'x\nforged line';
    const client = await newUnjoinedClient(talkative, editor, { senderId: name });
    await client
      .join()
      .then(() => client.request(name))
      .catch(() => {});
    await assertClosed(
      await newUnjoinedClient(talkative, database.token(name, { role: name })).then(joinInVain),
      4403,
    );
    await talkative.stop();
    assert.doesNotMatch(talkative.log, /^forged line/m);
  });

  test('serves TLS, and takes a new certificate on SIGHUP without dropping anyone', async () => {
    const files = writeCertificate();
    const secure = await newInstance(database, { args: ['--tls-cert', files.cert, '--tls-key', files.key] });
    assert.match(secure.url, /^wss:/);
    const trusting = () => ({ ca: readFileSync(files.cert), rejectUnauthorized: true });
    const [note, old] = [await storedNote(database), trusting()];
    const client = await newWireClient(secure, editor, old);
    await client.request(note.id);
    await assert.rejects(newWireClient({ url: secure.url.replace('wss', 'ws') }, editor));

    writeCertificate(files);
    secure.signal('SIGHUP');
    await eventually(() => secure.get('/health', trusting()));
    await assert.rejects(newWireClient(secure, editor, old), /certificate/);
    await commit(client, note, { attachment: new Uint8Array(500_000) });
    await secure.stop();
    await assertClosed(client, 1001);
  });

  test('takes new keys on SIGHUP, and keeps the old if the file is broken', async () => {
    const signers = [newSigner('ES256', 'old'), newSigner('ES256', 'new')];
    const [oldKeys, newKeys] = signers.map(({ jwk }) => JSON.stringify({ keys: [jwk] }));
    const [oldToken, newToken] = signers.map((signer) => database.token('editor', {}, signer));
    const jwks = newFile(oldKeys);
    const keyed = await newInstance(database, { args: ['--jwks', jwks] });
    await assert.rejects(newWireClient(keyed, newToken), /4401/);

    writeFileSync(jwks, '{"keys": [');
    const { length } = keyed.log;
    keyed.signal('SIGHUP');
    await eventually(() => assert.match(keyed.log.slice(length), /jwks|sync-files/i));
    await roundTrip(await newWireClient(keyed, oldToken));

    writeFileSync(jwks, newKeys);
    keyed.signal('SIGHUP');
    await roundTrip(await eventually(() => newWireClient(keyed, newToken)));
    await assert.rejects(newWireClient(keyed, oldToken), /4401/);
  });
});

async function joinInVain(client) {
  await client.join().catch(() => {});
  return client;
}

describe('in time', { concurrency: true }, () => {
  for (const signal of ['SIGTERM', 'SIGINT'])
    test(`${signal} commits and confirms the edits that wait, and closes each connection`, async () => {
      const [stopping, held, queued] = [
        await newInstance(database),
        await storedNote(database),
        await storedNote(database),
      ];
      const [writer, idle] = [
        await newReader(stopping, editor, held, queued),
        await newWireClient(stopping, editor),
      ];
      const gate = await closeGate(database, held.id);
      edit(writer, held, { title: 'In flight' });
      await gate.reached();
      edit(writer, queued, { title: 'Queued' });
      await writer.ping();
      const stopped = stopping.stop(signal);
      await eventually(() => assert.match(stopping.log, /stopping/i));
      await gate.open();
      await stopped;
      for (const client of [writer, idle]) await assertClosed(client, 1001);
      for (const note of [held, queued]) {
        await reaches(writer, note);
        assert.deepEqual(await database.heads(note.id), note.heads);
      }
    });

  test('a stop gives up on a locked row, a commit that hangs and a deaf client, and confirms nothing', async () => {
    const [stopping, locked, held] = [
      await newInstance(database),
      await storedNote(database),
      await storedNote(database),
    ];
    const notes = [locked, held];
    const writers = await Promise.all(notes.map((note) => newReader(stopping, editor, note)));
    const before = notes.map(({ heads }) => heads);
    const [release, gate] = [await lockRow(database, locked), await closeGate(database, held.id)];
    notes.forEach((note, index) => edit(writers[index], note, { title: 'Stuck' }));
    await Promise.all([gate.reached(), writers[0].ping()]);
    (await newWireClient(stopping, editor)).socket.pause();
    await stopping.stop();
    await Promise.all([release(), gate.open()]);
    for (const writer of writers) await assertClosed(writer, 1001);
    assert.deepEqual(
      notes.map(({ id }, index) => writers[index].heads.get(id)),
      before,
    );
  });

  test('--timeout closes connections that say nothing, do not join or answer no ping, and keeps an idle one', async () => {
    const impatient = await newInstance(database, { args: ['--timeout', '5'] });
    const idle = await newWireClient(impatient, editor);
    const clients = [
      await newUnjoinedClient(impatient, editor),
      await newWireClient(impatient, editor, { autoPong: false }),
    ];
    const silent = connect(impatient.port, '127.0.0.1')
      .on('error', () => {})
      .resume();
    await Promise.all([once(silent, 'close'), ...clients.map((client) => client.closed())]);
    await roundTrip(idle);
  });
});
