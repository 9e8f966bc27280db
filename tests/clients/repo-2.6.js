// With `node --import`, puts the next version of automerge-repo in the place of the current one.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

export const resolve = (specifier, context, next) =>
  next(specifier.replace(/^@automerge\/automerge-repo(?=\/|$)/, 'automerge-repo-2.6'), context);

// Node loads this file again in a thread of its own, for the hook above.
if (isMainThread) register(import.meta.url);

// All that it needs of Node 22.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
