// Reads the folder of NodeFSStorageAdapter, which cannot list its own keys. It keeps the key [first, ...rest]
// in the file <first two characters>/<the others>/<...rest>.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { DocumentId, StorageKey } from '@automerge/automerge-repo/slim';
import { isRefusal, StorageError } from './errors.js';
import { chunkOwner } from './keys.js';
import type { Saved, Store } from './store.js';

export interface ImportReport {
  /** How many documents had at least one chunk stored. */
  documents: number;
  /** How many other keys were read. */
  values: number;
  /** Documents with changes whose dependencies are nowhere. Those changes are kept as orphans. */
  incomplete: DocumentId[];
  /** One for each file that was refused, and for each document whose files were refused only together. */
  errors: StorageError[];
}

interface File {
  key: StorageKey;
  path: string;
}

async function* filesUnder(root: string, parts: string[] = []): AsyncGenerator<File> {
  for (const entry of await readdir(join(root, ...parts), { withFileTypes: true })) {
    const here = [...parts, entry.name];
    if (entry.isDirectory()) yield* filesUnder(root, here);
    else if (here.length > 1)
      yield { key: [here.slice(0, 2).join(''), ...here.slice(2)], path: join(root, ...here) };
  }
}

async function importDocument(
  store: Store,
  id: DocumentId,
  files: File[],
  report: ImportReport,
): Promise<void> {
  const chunks: { key: StorageKey; data: Buffer }[] = [];
  for (const { key, path } of files) chunks.push({ key, data: await readFile(path) });
  chunks.sort((a, b) => Number(b.key[1] === 'snapshot') - Number(a.key[1] === 'snapshot'));

  const refused = new Set<(typeof chunks)[number]>();
  // Gives the error instead if the document is at fault, so that the others are still imported.
  const trySaving = (key: StorageKey, data: Buffer): Promise<Saved | StorageError> =>
    store.save(id, data).catch(async (cause) => {
      if (!(await store.isFaultOf(id, cause))) throw cause;
      return new StorageError('import', key, cause, data);
    });
  const saveAll = (): Promise<Saved | StorageError> =>
    trySaving([id], Buffer.concat(chunks.filter((chunk) => !refused.has(chunk)).map(({ data }) => data)));
  let saved = await saveAll();
  if (saved instanceof StorageError) {
    for (const chunk of chunks) {
      const result = await trySaving(chunk.key, chunk.data);
      if (!(result instanceof StorageError)) continue;
      refused.add(chunk);
      report.errors.push(result);
    }
    if (refused.size === chunks.length) return;
    saved = await saveAll();
  }
  report.documents++;
  if (saved instanceof StorageError) report.errors.push(saved);
  else if (saved.missing.length > 0) report.incomplete.push(id);
}

export async function importFolder(store: Store, folder: string): Promise<ImportReport> {
  const report: ImportReport = { documents: 0, values: 0, incomplete: [], errors: [] };
  const documents = new Map<DocumentId, File[]>();
  for await (const file of filesUnder(folder)) {
    const id = chunkOwner(file.key);
    if (id) {
      if (!documents.has(id)) documents.set(id, []);
      documents.get(id)?.push(file);
    } else {
      const data = await readFile(file.path);
      await store.putValue(file.key, data, { overwrite: false }).catch((cause) => {
        if (!isRefusal(cause)) throw cause;
        report.errors.push(new StorageError('import', file.key, cause, data));
      });
      report.values++;
    }
  }
  for (const [id, files] of documents) await importDocument(store, id, files, report);
  return report;
}
