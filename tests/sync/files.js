// Keys and certificates in a folder that lasts until the process ends.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';

const folder = mkdtempSync(`${tmpdir()}/sync-files.`);
process.on('exit', () => rmSync(folder, { recursive: true }));
let files = 0;

export function newFile(content = '') {
  const path = `${folder}/${++files}`;
  writeFileSync(path, content);
  return path;
}

/** Writes a self-signed certificate for 127.0.0.1 and its key, by default to new files. */
export function writeCertificate({ cert, key } = { cert: newFile(), key: newFile() }) {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test';
  const args = [
    ...request.split(' '),
    '-addext',
    'subjectAltName=IP:127.0.0.1',
    '-out',
    cert,
    '-keyout',
    key,
  ];
  execFileSync('openssl', args, { stdio: 'pipe' });
  return { cert, key };
}
