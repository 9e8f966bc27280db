// With `node --import`, puts the next version of automerge-repo in the place of the current one.
import { registerHooks } from 'node:module';

registerHooks({
  resolve: (specifier, context, next) =>
    next(specifier.replace(/^@automerge\/automerge-repo(?=\/|$)/, 'automerge-repo-2.6'), context),
});
