import { hasHeads, splice, view } from '@automerge/automerge/slim';
import { decodeHeads } from '@automerge/automerge-repo/slim';
import { indexOf, titleOf } from './cards.js';
import { element, holdsFocus } from './dom.js';
import { followCaret, spliceBetween } from './text.js';

/**
 * A text field for one card's title. It remembers the version that it shows, and edits that version. So it can lag
 * behind the document during an IME composition, which setting its value would end.
 */
export class TitleField {
  #handle;
  #cardId;
  #field = element('textarea', { ariaLabel: 'Title', rows: 1 });
  #shownHeads;
  #shownText = '';
  #isComposing = false;
  element = element('div', { className: 'title' }, this.#field);

  /**
   * @param {import('./cards.js').BoardHandle} handle
   * @param {string} cardId
   */
  constructor(handle, cardId) {
    this.#handle = handle;
    this.#cardId = cardId;
    this.#shownHeads = handle.heads();
    this.#field.addEventListener('input', () => this.#edit());
    this.#field.addEventListener('compositionstart', () => (this.#isComposing = true));
    this.#field.addEventListener('compositionend', () => {
      this.#isComposing = false;
      // Browsers differ on whether the last input event comes before this one.
      this.#edit();
      this.refresh();
    });
  }

  refresh() {
    const current = this.#titleIn(this.#handle.doc());
    if (!current || (this.#isComposing && this.#shownExists())) return;
    if (current.text !== this.#shownText) {
      const selection = holdsFocus(this.#field) && this.#selectionIn(current);
      this.#field.value = current.text;
      if (selection) this.#field.setSelectionRange(...selection);
    }
    this.#remember(this.#handle.heads());
  }

  #edit() {
    const { value, selectionEnd } = this.#field;
    if (value === this.#shownText) return;
    const { start, deleted, inserted } = spliceBetween(this.#shownText, value, selectionEnd);
    const heads = this.#handle.changeAt(this.#shownHeads, (board) => {
      const index = indexOf(board, this.#cardId);
      if (typeof board.cards[index].title === 'string')
        splice(board, ['cards', index, 'title'], start, deleted, inserted);
      // Any other value becomes a text that merges from now on.
      else board.cards[index].title = value;
    });
    this.#remember(heads ?? this.#shownHeads);
  }

  /** @param {import('@automerge/automerge-repo').UrlHeads} heads */
  #remember(heads) {
    this.#shownHeads = heads;
    // The style sheet sizes the field by the copy in data-text.
    this.#shownText = this.element.dataset.text = this.#field.value;
  }

  /** Discarding edits takes versions away. */
  #shownExists() {
    return hasHeads(this.#handle.doc(), decodeHeads(this.#shownHeads));
  }

  /** @param {import('./cards.js').Board} doc */
  #titleIn(doc) {
    const index = indexOf(doc, this.#cardId);
    const card = doc.cards[index];
    if (!card) return undefined;
    // A text field drops carriage returns, which would shift every later position.
    return { doc, path: ['cards', index, 'title'], text: titleOf(card).replaceAll('\r', ' ') };
  }

  /**
   * @param {import('./text.js').Version} current
   * @returns {[number, number, 'forward' | 'backward' | 'none']}
   */
  #selectionIn(current) {
    const { selectionStart: start, selectionEnd: end, selectionDirection: direction } = this.#field;
    const shown = this.#shownExists() && this.#titleIn(view(current.doc, decodeHeads(this.#shownHeads)));
    if (!shown) return [start, end, direction];
    return [followCaret(start, shown, current), followCaret(end, shown, current), direction];
  }
}
