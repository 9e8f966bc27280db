// What the two definitions of CI run.
import { readFileSync } from 'node:fs';

export const workflow = readFileSync('.github/workflows/ci.yml', 'utf8');

const targetsIn = (text, pattern) =>
  [...new Set([...text.matchAll(pattern)].flatMap(([, targets]) => targets.trim().split(' ')))].sort();

export const scriptTargets = targetsIn(readFileSync('.ci/run', 'utf8'), /^ *(?:\w+=\S+ )*make ([a-z -]+)$/gm);
export const workflowTargets = targetsIn(workflow, /(?:targets:|run: make) ([a-z][a-z -]*)/g);
