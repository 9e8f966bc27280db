// Runs each shell command of the pages on installing as written, in order, as an ordinary user in a fresh clone.
// Every command must succeed, and those that CHECKS names must also have their effect.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { commandsOf } from '../support/pages.js';
import { setUp } from '../support/setup.js';
import { newDocumentId, WireClient } from '../support/wire.js';
import { scriptTargets, workflow, workflowTargets } from './ci.js';
import { assertQuickStartRuns, installedFiles, major, meta, removeExtension } from './system.js';
import { Clone } from './user.js';

// The page that installs the build's requirements comes first.
const PAGES = ['docs/install.md', 'README.md'];
const YES = { input: 'y\n' };
const ANY_PORT = { PORT: '0' };
setUp('apt_get update || true');

async function installs(clone, command) {
  removeExtension();
  clone.run(command, YES);
  await assertQuickStartRuns();
  clone.assertAllIsTheUsers();
}

function removes(clone, command, root) {
  assert.notDeepEqual(installedFiles(root), []);
  clone.run(command);
  assert.deepEqual(installedFiles(root), []);
}

async function assertAnswers(url, token, id, type) {
  const client = await WireClient.open(url.replace(/\/$/, ''), { token });
  assert.equal((await client.request(id)).type, type);
  client.end();
}

function runsInCi(clone, command, t) {
  assert.ok(scriptTargets.includes(command.replace('make ', '')), `.ci/run lacks ${command}`);
  t.skip('.ci/run runs it, and from here the tests would run themselves');
}

/** The first pattern that matches a command chooses how it is run. */
const CHECKS = [
  [/^make test/, runsInCi],
  [
    /^docker /,
    (clone, command, t) => {
      if (command.startsWith('docker build')) assert.ok(workflow.includes(`run: ${command}\n`));
      t.skip('it needs a Docker engine');
    },
  ],
  [/^sudo systemctl /, (clone, command, t) => t.skip('it would start a service on this machine')],
  [
    /^sudo apt-get install .*pg-automerge-sync/,
    (clone, command) => {
      clone.run(command, YES);
      assert.match(clone.run('pg_automerge_sync --help'), /--table/);
    },
  ],
  [/sudo (make install|apt-get install .*\.deb)/, installs],
  [/^sudo make uninstall/, (clone, command) => removes(clone, command, '')],
  [
    /^make install DESTDIR=/,
    (clone, command) => {
      clone.run(command);
      assert.equal(installedFiles(`${clone.path}/build/stage`).length, readdirSync('sql').length + 1);
    },
  ],
  [/^make uninstall DESTDIR=/, (clone, command) => removes(clone, command, `${clone.path}/build/stage`)],
  [
    /^make package$/,
    (clone, command) => {
      clone.run(command);
      const architecture = clone.run('dpkg --print-architecture').trim();
      assert.deepEqual(readdirSync(`${clone.path}/build/packages`).sort(), [
        `pg-automerge-sync_${meta.version}-1_${architecture}.deb`,
        `pg_automerge-${meta.version}.zip`,
        `postgresql-${major}-automerge_${meta.version}-1_${architecture}.deb`,
      ]);
    },
  ],
  [
    /^make demo$/,
    (clone, command) => {
      assert.match(clone.run(command), /"status":"open","reviewers":\["design","legal"\]/);
      writeFileSync(`${clone.path}/my.automerge`, Automerge.save(Automerge.from({ title: 'My own' })));
      assert.match(clone.run(`${command} FILE=my.automerge && rm my.automerge`), /"title":"My own"/);
    },
  ],
  [
    /^make board$/,
    (clone, command) =>
      clone.whileRunning(command, { ready: /Open (\S+) in two/, env: ANY_PORT }, async ([, url]) => {
        const get = async (path) => (await fetch(url + path)).json();
        const { id, syncUrl } = await get('board');
        await assertAnswers(syncUrl, await get('tokens/viewer'), id, 'sync');
      }),
  ],
  [
    /^make serve$/,
    (clone, command) =>
      clone.whileRunning(command, { ready: /served at (\S+)\n/, env: ANY_PORT }, ([, url]) =>
        assertAnswers(url, undefined, newDocumentId(), 'doc-unavailable'),
      ),
  ],
  [
    /^make psql$/,
    (clone, command) => {
      const input = `SELECT (automerge_from_jsonb('{"a": 1}')->>'a') || ' merged';`;
      assert.match(clone.run(command, { input }), /1 merged/);
    },
  ],
];

const checkOf = (command) => CHECKS.find(([pattern]) => pattern.test(command));
const commands = [];

for (const page of PAGES) {
  describe(page, () => {
    const clone = new Clone();
    for (const written of commandsOf(`${clone.path}/${page}`)) {
      // The pages are written for Debian 12, and tell other readers to put in their own major version.
      const command = written.replaceAll(/\b15\b/g, major);
      commands.push(command);
      test(command, (t) => {
        const [, check] = checkOf(command) ?? [];
        return check ? check(clone, command, t) : clone.run(command, YES);
      });
    }
  });
}

test('every check has met a command', () => {
  const used = commands.map(checkOf);
  assert.deepEqual(
    CHECKS.filter((check) => !used.includes(check)),
    [],
  );
});

test('the GitHub workflow runs the same targets as .ci/run', () => {
  assert.deepEqual(workflowTargets, scriptTargets);
});
