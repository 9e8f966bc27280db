// Keeps editing a document through a plain automerge-repo, in Node or in a browser.
import { getHeads, splice } from '@automerge/automerge/slim';
import { decodeHeads } from '@automerge/automerge-repo/slim';

const KEYSTROKE_MS = 100;

export class Writer {
  #typed = 0;
  #reportedHeads = new Set();
  #timer;

  /** Each edit adds the letter to `text`, and counts itself in the key of that name. */
  constructor(handle, letter) {
    this.handle = handle;
    handle.on('remote-heads', ({ heads }) =>
      decodeHeads(heads).forEach((head) => this.#reportedHeads.add(head)),
    );
    this.#timer = setInterval(() => {
      handle.change((note) => {
        splice(note, ['text'], note.text.length >> 1, 0, letter);
        note[letter] = ++this.#typed;
      });
    }, KEYSTROKE_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  /** `reportedHeads` are all that a server has ever named as committed. */
  report() {
    const doc = this.handle.doc();
    const heads = getHeads(doc).toSorted();
    return { typed: this.#typed, content: { ...doc }, heads, reportedHeads: [...this.#reportedHeads] };
  }
}
