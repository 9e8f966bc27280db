// Edits the board through automerge-repo, and shows what a SQL query makes of it.
import { initializeWasm, updateText } from '@automerge/automerge/slim';
import { Repo } from '@automerge/automerge-repo/slim';
import { WebSocketClientAdapter } from '@automerge/automerge-repo-network-websocket';

/** @typedef {{ id: string, title: string, lane: string }} Card */
/** @typedef {{ cards: Card[] }} Board */
/** @typedef {(board: Board, index: number) => void} Edit */

const LANES = ['To do', 'Doing', 'Done'];
const POLL_MS = 250;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {...(Node | string)} children strings become text, never markup
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

await initializeWasm('/automerge.wasm');
const { url, query } = await (await fetch('/board')).json();
const repo = new Repo({ network: [new WebSocketClientAdapter(`ws://${location.host}`)] });
/** @type {import('@automerge/automerge-repo').DocHandle<Board>} */
const handle = await repo.find(url);

/** @type {(id: string, edit: Edit) => void} */
const changeCard = (id, edit) =>
  handle.change((board) => {
    const index = board.cards.findIndex((card) => card.id === id);
    if (index >= 0) edit(board, index);
  });

/** @param {string} id */
function cardView(id) {
  /** @type {(label: string, symbol: string, edit: Edit) => HTMLElement} */
  const button = (label, symbol, edit) =>
    element('button', { title: label, ariaLabel: label, onclick: () => changeCard(id, edit) }, symbol);
  /** @type {(step: number) => Edit} */
  const move =
    (step) =>
    ({ cards }, index) =>
      (cards[index].lane = LANES[LANES.indexOf(cards[index].lane) + step] ?? cards[index].lane);

  const title = element('input', { ariaLabel: 'Title' });
  title.oninput = () =>
    changeCard(id, (board, index) => updateText(board, ['cards', index, 'title'], title.value));
  const item = element(
    'li',
    {},
    title,
    button('Move left', '←', move(-1)),
    button('Move right', '→', move(1)),
    button('Delete', '×', ({ cards }, index) => cards.splice(index, 1)),
  );
  return { item, title };
}

const lists = new Map(LANES.map((lane) => [lane, element('ul', { ariaLabel: lane })]));
/** @type {Map<string, ReturnType<typeof cardView>>} */
const views = new Map();

// Elements are kept, so that a remote edit does not take the focus from someone who is typing.
function showBoard() {
  const { cards } = handle.doc();
  for (const [id, { item }] of views) {
    if (cards.some((card) => card.id === id)) continue;
    item.remove();
    views.delete(id);
  }
  cards.forEach((card, index) => {
    const view = views.get(card.id) ?? cardView(card.id);
    const { item, title } = view;
    views.set(card.id, view);
    item.style.order = String(index);
    if (item.parentNode !== lists.get(card.lane)) lists.get(card.lane)?.append(item);
    if (title.value !== card.title) {
      const { selectionStart, selectionEnd } = title;
      title.value = card.title;
      title.setSelectionRange(selectionStart, selectionEnd);
    }
  });
}

async function showRows() {
  /** @type {string[][] | undefined} */
  const rows = await fetch('/rows')
    .then((response) => response.json())
    .catch(() => undefined);
  byId('offline').hidden = rows !== undefined;
  const lines = rows?.map((row) => element('tr', {}, ...row.map((cell) => element('td', {}, cell ?? ''))));
  if (lines) byId('rows').replaceChildren(...lines);
  setTimeout(showRows, POLL_MS);
}

const newTitle = element('input', { placeholder: 'New card', ariaLabel: 'New card', required: true });
byId('add').append(newTitle, element('button', {}, 'Add'));
byId('add').onsubmit = (event) => {
  event.preventDefault();
  handle.change(({ cards }) =>
    cards.push({ id: crypto.randomUUID(), title: newTitle.value, lane: LANES[0] }),
  );
  newTitle.value = '';
};
for (const [lane, list] of lists) byId('lanes').append(element('section', {}, element('h2', {}, lane), list));
byId('query').textContent = query;
handle.on('change', showBoard);
showBoard();
await showRows();
