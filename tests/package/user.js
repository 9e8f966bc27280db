// An ordinary user who may use sudo, and that user's clones. Root makes one; anybody else is one already.
import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { pathToFileURL } from 'node:url';
import { setUp } from '../support/setup.js';

const NAME = 'pg_automerge_tester';
const SUDOERS = `/etc/sudoers.d/${NAME}`;
const IS_ROOT = process.getuid() === 0;
export const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';

setUp('need git sudo');
export const folder = mkdtempSync(`${tmpdir()}/package.`);

function removeAccount() {
  rmSync(SUDOERS, { force: true });
  if (spawnSync('id', [NAME]).status === 0) execFileSync('userdel', ['--force', NAME], { stdio: 'pipe' });
}

function addAccount() {
  // A run that was killed leaves its own behind.
  removeAccount();
  execFileSync('useradd', ['--user-group', '--no-create-home', '--home-dir', folder, NAME]);
  writeFileSync(SUDOERS, `${NAME} ALL=(root) NOPASSWD: ALL\n`, { mode: 0o440 });
  const [uid, gid] = ['-u', '-g'].map((option) => Number(execFileSync('id', [option, NAME])));
  return { uid, gid };
}

process.on('exit', () => {
  if (IS_ROOT) removeAccount();
  rmSync(folder, { recursive: true });
});
for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const account = IS_ROOT ? addAccount() : {};
const handOver = (path) => IS_ROOT && execFileSync('chown', ['-R', `${NAME}:`, path]);

// Nothing of the test run may reach the commands, except the means to download and to reuse compiled files.
const INHERITED =
  /^(CMAKE_CXX_COMPILER_LAUNCHER|CCACHE_\w+|JOBS|LANG|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|\w+_proxy)$/i;
const environment = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
  HOME: IS_ROOT ? folder : process.env.HOME,
  PATH: SYSTEM_PATH,
  CCACHE_BASEDIR: folder,
};
if (IS_ROOT && existsSync(process.env.CCACHE_DIR ?? '')) {
  environment.CCACHE_DIR = `${folder}/ccache`;
  cpSync(process.env.CCACHE_DIR, environment.CCACHE_DIR, { recursive: true });
}
handOver(folder);

/** A fresh clone of the last commit. */
export class Clone {
  constructor() {
    this.path = mkdtempSync(`${folder}/clone.`);
    execFileSync('git', ['clone', '--quiet', pathToFileURL('.').href, this.path], { stdio: 'pipe' });
    handOver(this.path);
  }

  #options(env) {
    return { ...account, cwd: this.path, env: { ...environment, ...env } };
  }

  #shell(command, { env, input = '' } = {}) {
    const options = { ...this.#options(env), input, encoding: 'utf8' };
    const { status, stdout, stderr, error } = spawnSync('sh', ['-c', command], options);
    return { status, output: `${stdout}${stderr}${error ?? ''}` };
  }

  /** The output of a shell command that must succeed. */
  run(command, options) {
    const { status, output } = this.#shell(command, options);
    assert.equal(status, 0, `${command}\n${output}`);
    return output;
  }

  /** The output of a shell command that must fail, on one line, since CMake wraps its messages. */
  refusal(command, options) {
    const { status, output } = this.#shell(command, options);
    assert.notEqual(status, 0, `${command}\n${output}`);
    return output.replaceAll(/\s+/g, ' ');
  }

  /**
   * Starts a command that keeps running. Once its output matches `ready`, `use` gets that match. Then Ctrl-C must
   * end the command, and leave no throwaway database behind.
   */
  async whileRunning(command, { ready, env }, use) {
    const TMPDIR = this.run(`mktemp -d ${folder}/tmp.XXXXXX`).trim();
    // Ctrl-C goes to a whole process group.
    const child = spawn('sh', ['-c', command], { ...this.#options({ TMPDIR, ...env }), detached: true });
    const closed = once(child, 'close');
    let output = '';
    const printed = new Promise((resolve) => {
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (data) => ready.test((output += data)) && resolve(true));
    });
    assert.equal(await Promise.race([printed, closed]), true, `${command}\n${output}`);
    try {
      await use(output.match(ready));
    } finally {
      process.kill(-child.pid, 'SIGINT');
      await closed;
    }
    assert.equal(this.run(`find ${TMPDIR} -maxdepth 1 -name 'pg_automerge.*'`), '');
  }

  assertAllIsTheUsers() {
    assert.equal(this.run('find . ! -user "$(id -u)"'), '');
  }
}
