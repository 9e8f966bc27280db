// What other processes use, from Linux's /proc.
import { readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

/** @type {(pids: number[], measure: (pid: number) => number) => number} */
const total = (pids, measure) => pids.reduce((sum, pid) => sum + measure(pid), 0);

/** @param {number[]} pids */
export const cpuMs = (pids) =>
  total(pids, (pid) => {
    const afterName = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '');
    const [user, system] = afterName.split(' ').slice(11).map(Number);
    return (user + system) * MS_PER_TICK;
  });

/** @type {(pids: number[], field: 'VmRSS' | 'RssAnon') => number} RssAnon leaves out what processes share */
export const memoryMb = (pids, field) =>
  total(pids, (pid) => {
    const [, kibibytes] = readFileSync(`/proc/${pid}/status`, 'utf8').split(`${field}:`);
    return (parseInt(kibibytes) * 1024) / 1e6;
  });
