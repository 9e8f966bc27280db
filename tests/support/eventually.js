import { setTimeout } from 'node:timers/promises';

/** Repeats a check until it stops throwing, and gives its result. */
export async function eventually(check, patienceMs = 60_000) {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(20);
    }
  }
}
