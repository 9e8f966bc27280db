import { execFileSync } from 'node:child_process';

/** Runs shell code that calls the functions of scripts/setup.sh, and gives the lines it prints. */
export function setUp(code, env = {}) {
  const output = execFileSync('bash', ['-c', `source scripts/setup.sh; ${code}`], {
    env: { ...process.env, ...env },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return output.trimEnd().split('\n');
}
