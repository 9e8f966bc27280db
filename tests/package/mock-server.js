// An installation of PostgreSQL that is no more than its pg_config and, if wanted, another's headers.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const headersOf = (pgConfig) => execFileSync(pgConfig, ['--includedir-server']).toString().trim();

export function writeProgram(path, code) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${code}\n`, { mode: 0o755 });
  return path;
}

/** Makes one in a folder, and gives the path of its pg_config. */
export function mockServer(prefix, version, headers = `${prefix}/include`) {
  return writeProgram(
    `${prefix}/bin/pg_config`,
    `case $1 in
       --version) echo 'PostgreSQL ${version}' ;;
       --bindir) echo '${prefix}/bin' ;;
       --includedir-server) echo '${headers}' ;;
       --pkglibdir) echo '${prefix}/lib' ;;
       --sharedir) echo '${prefix}/share' ;;
     esac`,
  );
}
