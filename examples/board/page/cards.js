// Reads cards whoever wrote them. SQL may leave a member out, or give it any type.
import { getObjectId, isImmutableString } from '@automerge/automerge/slim';

/** @typedef {{ title?: unknown, lane?: unknown }} Card */
/** @typedef {{ cards: Card[] }} Board */
/** @typedef {import('@automerge/automerge-repo').DocHandle<Board>} BoardHandle */

export const LANES = ['To do', 'Doing', 'Done'];

/** @param {unknown} value */
function textOf(value) {
  if (typeof value === 'string' || isImmutableString(value)) return String(value);
  if (value === undefined || value === null) return '';
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/**
 * Automerge's own id for the card, which needs no member and survives any edit.
 * @type {(card: Card) => string}
 */
export const idOf = (card) => String(getObjectId(card));

/** @type {(board: Board, id: string) => number} */
export const indexOf = ({ cards }, id) => cards.findIndex((card) => idOf(card) === id);

/** @type {(card: Card) => string} */
export const titleOf = (card) => textOf(card.title);

/** @type {(card: Card) => string} */
export const laneOf = (card) => textOf(card.lane) || 'No lane';

/**
 * Lanes that the board does not know come after its own.
 * @type {(lane: string, step: number) => string | undefined}
 */
export const laneBeside = (lane, step) =>
  LANES[(LANES.includes(lane) ? LANES.indexOf(lane) : LANES.length) + step];
