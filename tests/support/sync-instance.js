// One process of pg_automerge_sync. The benchmark uses this too, so it does not depend on the test runner.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { SECRET } from './tokens.js';

const BUILT = `../../build/pg_automerge_sync${process.env.SANITIZE ? '-sanitized' : ''}`;
const PROGRAM = process.env.SYNC_SERVER || fileURLToPath(new URL(BUILT, import.meta.url));
const PATIENCE_MS = 60_000;

export class Instance {
  /** What all its runs have written. */
  log = '';
  /** Such as `ws://127.0.0.1:1234`. Each run has another port, since the last could be anyone's by then. */
  url = '';
  /** @type {import('node:child_process').ChildProcess | undefined} */
  process;
  /** @type {Promise<number | string>} the exit status or the signal of the last run */
  ended = Promise.resolve(0);
  #mustStopCleanly = false;

  /**
   * An instance that is not yet started. Unless `env` says otherwise, it takes the tokens of signToken().
   * @param {string[]} args all but --listen
   * @param {Record<string, string | undefined>} [env]
   */
  constructor(args, env = {}) {
    this.args = args;
    this.env = { ...process.env, PG_AUTOMERGE_SYNC_JWT_SECRET: SECRET, ...env };
  }

  get isRunning() {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  get port() {
    return Number(new URL(this.url).port);
  }

  #spawn() {
    this.url = '';
    const listen = this.args.includes('--listen') ? [] : ['--listen', '127.0.0.1:0'];
    const child = spawn(PROGRAM, [...listen, ...this.args], {
      env: this.env,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const output of [child.stdout, child.stderr])
      output.setEncoding('utf8').on('data', (written) => (this.log += written));
    child.on('error', (error) => (this.log += `${error.message}\n`));
    const kill = () => child.kill('SIGKILL');
    process.setMaxListeners(0).on('exit', kill);
    this.process = child;
    this.ended = new Promise((resolve) =>
      child.on('close', (status, signal) => {
        process.off('exit', kill);
        resolve(status ?? String(signal));
      }),
    );
  }

  /** @type {(what: string, holds: () => unknown) => Promise<void>} */
  async #waitUntil(what, holds) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await holds())) {
      if (!this.isRunning) assert.fail(`It ended with ${await this.ended} before it ${what}:\n${this.log}`);
      assert.ok(Date.now() < deadline, `It never ${what}:\n${this.log}`);
      await setTimeout(10);
    }
  }

  /** Starts it and waits until it listens, which it does without a database too. */
  async listen() {
    const earlier = this.log.length;
    this.#spawn();
    this.#mustStopCleanly = true;
    await this.#waitUntil('listened', () => {
      this.url = this.log.slice(earlier).match(/listening on (wss?:\/\/[\d.]+:\d+)\D/)?.[1] ?? '';
      return this.url;
    });
    return this;
  }

  /** Starts it and waits until it has its database. */
  async start() {
    await this.listen();
    await this.healthy();
    return this;
  }

  healthy() {
    return this.#waitUntil('became healthy', async () => {
      const answer = await this.get('/health').catch(() => {});
      return answer?.status === 200;
    });
  }

  /** Runs one that is expected to end by itself, and gives its exit status. */
  run() {
    this.#spawn();
    return this.#endedInTime();
  }

  async #endedInTime() {
    const timer = globalThis.setTimeout(() => this.signal('SIGKILL'), PATIENCE_MS);
    return this.ended.finally(() => clearTimeout(timer));
  }

  /** @param {NodeJS.Signals} name */
  signal(name) {
    this.process?.kill(name);
  }

  /**
   * Fails unless it exits with 0, so also after a crash or a sanitizer's report. Does nothing after kill().
   * @param {NodeJS.Signals} [signal]
   */
  async stop(signal = 'SIGTERM') {
    if (!this.#mustStopCleanly) return;
    this.#mustStopCleanly = false;
    this.signal(signal);
    const status = await this.#endedInTime();
    assert.equal(status, 0, `The sync server ended with ${status}:\n${this.log.slice(-20_000)}`);
  }

  async kill() {
    this.#mustStopCleanly = false;
    this.signal('SIGKILL');
    assert.equal(await this.ended, 'SIGKILL', `The sync server had ended:\n${this.log.slice(-20_000)}`);
  }

  async restart() {
    await this.stop();
    return this.start();
  }

  /**
   * @param {string} path
   * @param {https.RequestOptions} [options]
   */
  async get(path, options) {
    const address = this.url.replace('ws', 'http') + path;
    const client = address.startsWith('https') ? https : http;
    const request = client.get(address, { agent: false, rejectUnauthorized: false, ...options });
    const [response] = /** @type {[http.IncomingMessage]} */ (await once(request, 'response'));
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }

  /** @returns {Promise<Record<string, number>>} by name with labels, without the prefix that all share */
  async metrics() {
    const samples = (await this.get('/metrics')).body.matchAll(/^pg_automerge_sync_(.+) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  }

  /** @param {'VmRSS' | 'VmHWM' | 'RssAnon'} [measure] */
  residentKb(measure = 'VmRSS') {
    const status = readFileSync(`/proc/${this.process?.pid}/status`, 'utf8');
    return Number(status.match(new RegExp(`${measure}:\\s+(\\d+)`))?.[1]);
  }
}
