// How fast a sync server takes keystrokes and passes them on.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { percentile } from './measure.js';
import { cpuMs, memoryMb } from './processes.js';
import { Replica } from './sync-replica.js';

/**
 * Each document has the typists of its script, and `watchers` further clients. Without `intervalMs`, a typist goes
 * on as soon as everyone has its last keystroke.
 * @typedef {{ scripts: import('./sync-script.js').Script[], watchers: number, seconds: number, intervalMs?: number }} Load
 */

/**
 * Types until the time is up or a script ends. Gives, for each keystroke, how long it took until all had it.
 * @param {Replica[][]} rooms each document's clients, the typists first
 * @param {Load} load
 */
async function type(rooms, { seconds, intervalMs }) {
  const typists = rooms.flatMap((room) => room[0].script.branches.map((_, typist) => ({ room, typist })));
  /** @type {number[]} */
  const latencies = [];
  const start = performance.now();
  let end = start + seconds * 1000;
  await Promise.all(
    typists.map(async ({ room, typist }, place) => {
      const { length } = room[typist].script.branches[typist];
      for (let turn = 0; turn < length; turn++) {
        // Counting from the schedule charges a slow server for the keystrokes that it has held up.
        const due = intervalMs ? start + (turn + place / typists.length) * intervalMs : performance.now();
        if (due >= end) return;
        const isEarly = due > performance.now();
        if (isEarly) await setTimeout(due - performance.now());
        const typed = isEarly ? performance.now() : due;
        const number = room[typist].type(typist);
        await Promise.all(room.map((replica) => replica.shares(typist, number)));
        latencies.push(performance.now() - typed);
      }
      end = Math.min(end, performance.now());
    }),
  );
  return { latencies, elapsedMs: performance.now() - start };
}

/**
 * @param {import('./sync-servers.js').Server} server
 * @param {Load} load
 */
export async function measureTyping(server, load) {
  await server.create(load.scripts);
  const { url, pid, databasePids, stop } = await server.start();
  /** @type {Replica[][]} */
  const rooms = [];
  for (const script of load.scripts) {
    const room = [];
    while (room.length < script.branches.length + load.watchers) room.push(await Replica.open(url, script));
    rooms.push(room);
  }

  const database = await databasePids();
  const spent = () => [[pid], database, [process.pid]].map(cpuMs);
  const before = spent();
  const { latencies, elapsedMs } = await type(rooms, load);
  const [serverCpu, databaseCpu, clientCpu] = spent().map((ms, i) => (ms - before[i]) / latencies.length);
  const [residentMb, databaseMb] = [memoryMb([pid], 'VmRSS'), memoryMb(database, 'RssAnon')];

  for (const { wire } of rooms.flat()) wire.end();
  await stop();
  for (const room of rooms) {
    const stored = await server.storedHeads(room[0].script.id);
    for (const { heads } of room) assert.deepEqual(heads.toSorted(), stored);
  }
  await server.destroy();

  const [median, p99] = [50, 99].map((percent) => percentile(latencies, percent));
  const perSecond = (latencies.length * 1000) / elapsedMs;
  return { perSecond, median, p99, serverCpu, databaseCpu, clientCpu, residentMb, databaseMb };
}
