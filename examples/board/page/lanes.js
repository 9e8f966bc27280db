import { cardView } from './card-view.js';
import { idOf, laneOf, LANES } from './cards.js';
import { arrange, element, holdsFocus } from './dom.js';

function laneView() {
  const heading = element('h2', {});
  const list = element('ul', {});
  return {
    element: element('section', {}, heading, list),
    /** @type {(name: string, cards: Element[]) => void} */
    show(name, cards) {
      heading.textContent = list.ariaLabel = name;
      arrange(list, cards);
    },
  };
}

/**
 * Keeps the board's lanes and cards in `container`.
 * @param {import('./cards.js').BoardHandle} handle
 * @param {HTMLElement} container
 */
export function showLanes(handle, container) {
  /** @type {Map<string, ReturnType<typeof cardView>>} */
  let cardViews = new Map();
  /** @type {ReturnType<typeof laneView>[]} */
  let laneViews = [];

  function cardsByLane() {
    /** @type {Map<string, Element[]>} */
    const lanes = new Map(LANES.map((lane) => [lane, []]));
    const former = cardViews;
    cardViews = new Map();
    for (const card of handle.doc().cards) {
      const [id, lane] = [idOf(card), laneOf(card)];
      const view = former.get(id) ?? cardView(handle, id);
      cardViews.set(id, view);
      view.refresh(lane);
      lanes.set(lane, [...(lanes.get(lane) ?? []), view.element]);
    }
    return [...lanes];
  }

  function render() {
    if (!handle.isReady()) return;
    const lanes = cardsByLane();
    // A card with the focus must not move. So the section around it becomes whichever lane the card is now in.
    const focusedLane = lanes.findIndex(([, cards]) => cards.some(holdsFocus));
    const focusedView = laneViews.findIndex((view) => holdsFocus(view.element));
    laneViews = Array.from(
      { length: Math.max(lanes.length, laneViews.length) },
      (_, index) => laneViews[index] ?? laneView(),
    );
    if (focusedLane >= 0)
      [laneViews[focusedLane], laneViews[focusedView]] = [laneViews[focusedView], laneViews[focusedLane]];
    laneViews.length = lanes.length;
    lanes.forEach(([name, cards], index) => laneViews[index].show(name, cards));
    arrange(
      container,
      laneViews.map((view) => view.element),
    );
  }

  // A field learns the heads of its own edit only after the handle has announced it.
  handle.on('change', () => queueMicrotask(render));
  render();
}
