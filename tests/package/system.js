// The system's PostgreSQL, into which these tests install. They need root or sudo, and remove the extension again.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { assertBlocksRun, blocksOf } from '../support/pages.js';
import { Server } from '../support/server.js';
import { setUp } from '../support/setup.js';

export const SYSTEM = { PG_CONFIG: '', PG_VERSION: '' };
export const [major] = setUp(
  `may_install || fail "The package tests need root or sudo."
   major=$(debian_postgres_version)
   need "postgresql-$major"
   echo "$major"`,
  SYSTEM,
);
export const PG_CONFIG = `/usr/lib/postgresql/${major}/bin/pg_config`;
export const SYNC_PACKAGE = 'pg-automerge-sync';
export const meta = JSON.parse(readFileSync('META.json', 'utf8'));

/** The extension's files in the system's folders, or in their like under another root. */
export const installedFiles = (root = '') =>
  [`${root}/usr/lib/postgresql/${major}/lib`, `${root}/usr/share/postgresql/${major}/extension`]
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`))
    .filter((path) => /\/pg_automerge[^/]*$/.test(path));

assert.deepEqual(installedFiles(), [], 'pg_automerge is already installed, and these tests would remove it');
setUp(
  `! is_installed ${SYNC_PACKAGE} || fail "${SYNC_PACKAGE} is already installed, and these tests would remove it."`,
);

/** Removes the extension, however it was installed. */
export function removeExtension() {
  setUp(
    `! is_installed "$PACKAGE" || apt_get purge "$PACKAGE"; as_root rm -f ${installedFiles().join(' ')}`,
    {
      PACKAGE: `postgresql-${major}-automerge`,
    },
  );
}
process.on('exit', removeExtension);
process.on('exit', () => setUp(`! is_installed ${SYNC_PACKAGE} || apt_get purge ${SYNC_PACKAGE}`));

export async function assertQuickStartRuns() {
  const quickStart = blocksOf('README.md').slice(0, 1);
  assert.equal(quickStart.length, 1);
  const server = new Server({ env: { PG_CONFIG, EXTENSION_BUILD: '' } });
  try {
    const db = await server.start().connect();
    assertBlocksRun(quickStart, db);
    assert.equal(
      await db.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_automerge'"),
      meta.version,
    );
  } finally {
    server.destroy();
  }
}
