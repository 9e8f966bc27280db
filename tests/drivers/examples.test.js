// The programs of examples/drivers, and what docs/drivers.md says about them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { after, test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { blocksOf } from '../support/pages.js';
import { newServer } from '../support/server.js';
import { setUp } from '../support/setup.js';

const PAGE = 'docs/drivers.md';
// Inside the checkout, so that a program written there finds node_modules.
const SCRATCH = `build/drivers-${process.pid}`;
const JAVA = [
  'java',
  '-Dfile.encoding=UTF-8',
  '-Dstdout.encoding=UTF-8',
  '-cp',
  '/usr/share/java/postgresql.jar',
];
const DRIVERS = [
  { file: 'node-postgres.js', command: ['node'], language: 'js', withoutCast: /missing dependencies/ },
  { file: 'postgres-js.js', command: ['node'], language: 'js', withoutCast: /invalid byte sequence/ },
  { file: 'psycopg3.py', command: ['/usr/bin/python3'], language: 'python' },
  { file: 'Jdbc.java', command: JAVA, language: 'java' },
];

setUp('need python3-psycopg libpostgresql-jdbc-java; command -v javac || need default-jdk-headless');

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

// JDBC cannot use a socket file. Any local user can reach a port, so this server asks for a password.
const port = await freePort();
const password = randomUUID();
const db = await newServer({
  settings: { listen_addresses: '127.0.0.1', port },
  initdb: ['--auth-host=scram-sha-256'],
})
  .start()
  .connect();
await db.query(`
  CREATE EXTENSION pg_automerge;
  ${blocksOf(PAGE)[0].code}
  CREATE ROLE app LOGIN PASSWORD '${password}';
  GRANT SELECT, INSERT, UPDATE ON docs TO app`);
const env = {
  ...process.env,
  PGHOST: '127.0.0.1',
  PGPORT: port,
  PGUSER: 'app',
  PGPASSWORD: password,
  JDBC_URL: `jdbc:postgresql://127.0.0.1:${port}/postgres?user=app&password=${password}`,
};

const draft = Automerge.from({ title: 'Launch plan é😀', status: 'draft' });
const save = Automerge.save(draft);
const opened = Automerge.change(draft, (doc) => (doc.status = 'open'));
const change = Buffer.from(Automerge.getLastLocalChange(opened));
const files = ['save', 'change', 'output'].map((name) => `${SCRATCH}/${name}`);
mkdirSync(SCRATCH, { recursive: true });
after(() => rmSync(SCRATCH, { recursive: true }));
writeFileSync(files[0], save);
writeFileSync(files[1], change);

async function run([program, ...options], source) {
  await db.query('TRUNCATE docs');
  rmSync(files[2], { force: true });
  return spawnSync(program, [...options, source, ...files], { env, encoding: 'utf8' });
}

async function assertWorked({ status, stdout, stderr }) {
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout), { ...opened });
  assert.deepEqual(readFileSync(files[2]), change);
  assert.deepEqual(await db.value('SELECT automerge_heads(doc) FROM docs'), Automerge.getHeads(opened));
}

const unindented = (code) => code.replaceAll(/^ +/gm, '');

for (const { file, command, language, withoutCast } of DRIVERS) {
  const source = readFileSync(`examples/drivers/${file}`, 'utf8');

  test(file, async () => assertWorked(await run(command, `examples/drivers/${file}`)));

  test(`${file} without the cast`, async () => {
    const careless = source.replace(/(merge\(doc, \S+)::bytea/, '$1');
    assert.notEqual(careless, source);
    writeFileSync(`${SCRATCH}/${file}`, careless);
    const result = await run(command, `${SCRATCH}/${file}`);
    if (withoutCast) assert.match(result.stderr, withoutCast);
    else await assertWorked(result);
  });

  test(`${file} is quoted exactly in the manual`, () => {
    assert.ok(blocksOf(PAGE, language).some(({ code }) => unindented(source).includes(unindented(code))));
  });
}
