// The SQL and the shell commands in the manual.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const MARKER = '--next-block--';
const tidy = (text) => text.replaceAll(/ +$/gm, '').replace(/^\n+/, '').trimEnd();

/** A page's blocks of one language. A ```text block straight after one is what psql prints for it. */
export function blocksOf(page, language = 'sql') {
  const fence = new RegExp('^```' + language + '\\n(.*?)^```\\n(?:\\n```text\\n(.*?)^```$)?', 'gms');
  return [...readFileSync(page, 'utf8').matchAll(fence)].map(([, code, output]) => ({ code, output }));
}

/** A page's shell commands in order, without comments: the lines of its shell blocks, and inline commands. */
export function commandsOf(page) {
  const code = /^```(\w*)\n(.*?)^```$|`([^`]+)`/gms;
  return [...readFileSync(page, 'utf8').matchAll(code)]
    .flatMap(([, language, block, inline]) => {
      if (/^(sh|bash|shell|console)$/.test(language)) return block.split(/(?<!\\)\n/);
      const isCommand = /^(\w+=\S+\s+)*(make$|(make|sudo|apt-get|cmake|docker|git)\s)/.test(inline);
      return isCommand ? [inline.replaceAll('\n', ' ')] : [];
    })
    .map((line) => line.replace(/(^|\s)#.*/, '').trim())
    .filter(Boolean);
}

/** Runs blocks in one psql session, and checks what they print. */
export function assertBlocksRun(blocks, { host, database }, psqlOptions = []) {
  const psql = spawnSync(
    'psql',
    ['-Xq', '-vON_ERROR_STOP=1', '-Pfooter=off', ...psqlOptions, '-h', host, database],
    { input: blocks.map(({ code }) => `${code}\\echo ${MARKER}\n`).join(''), encoding: 'utf8' },
  );
  assert.equal(psql.status, 0, psql.stderr);
  const outputs = psql.stdout.split(MARKER);
  blocks.forEach(({ output }, index) => output && assert.equal(tidy(outputs[index]), tidy(output)));
}

/** Whether the blocks create the extension themselves. */
export const createsExtension = (blocks) =>
  blocks.some(({ code }) => /^CREATE EXTENSION pg_automerge\b/m.test(code));
