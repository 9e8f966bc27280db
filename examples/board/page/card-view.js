import { indexOf, laneBeside, laneOf } from './cards.js';
import { element } from './dom.js';
import { TitleField } from './title-field.js';

/** @typedef {(cards: import('./cards.js').Card[], index: number) => void} Edit */

/** @type {(step: number) => Edit} */
const move = (step) => (cards, index) => {
  const lane = laneBeside(laneOf(cards[index]), step);
  if (lane) cards[index].lane = lane;
};

/**
 * @param {import('./cards.js').BoardHandle} handle
 * @param {string} id
 */
export function cardView(handle, id) {
  /** @type {(label: string, symbol: string, edit: Edit) => HTMLElement} */
  function button(label, symbol, edit) {
    /** @param {MouseEvent} click */
    function onclick({ detail: clicks }) {
      // By the second click of a double click, another card has slid under the pointer.
      if (clicks <= 1) handle.change((board) => edit(board.cards, indexOf(board, id)));
    }
    return element('button', { title: label, ariaLabel: label, onclick }, symbol);
  }

  const title = new TitleField(handle, id);
  const left = button('Move left', '←', move(-1));
  const right = button('Move right', '→', move(1));
  const remove = button('Delete', '×', (cards, index) => cards.splice(index, 1));
  return {
    element: element('li', {}, title.element, left, right, remove),
    /** @param {string} lane */
    refresh(lane) {
      title.refresh();
      left.ariaDisabled = String(!laneBeside(lane, -1));
      right.ariaDisabled = String(!laneBeside(lane, 1));
    },
  };
}
