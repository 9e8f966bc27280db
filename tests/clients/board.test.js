// The board example in windows of headless Chromium. It leaves pictures in build/board*.png.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { after, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { newProxy } from '../support/sync-server.js';
import { newBrowser } from './chromium.js';

const SAVED = 'Saved in PostgreSQL.';
const DESKTOP = { width: 1200, height: 640 };
const PHONE = { width: 360, height: 740 };

const db = await newDatabase();
const server = spawn(process.execPath, ['examples/board/server.js'], {
  env: { ...process.env, PGDATABASE: db.database, PORT: '0' },
  stdio: ['ignore', 'pipe', 'inherit'],
});
after(() => server.kill());
const exited = once(server, 'exit');
const [[greeting], browser] = await Promise.all([
  Promise.race([once(server.stdout, 'data'), exited]),
  newBrowser(),
]);
const [url] = String(greeting).match(/http:\/\/127\.0\.0\.1:\d+\//);
const settings = await (await fetch(`${url}board`)).json();
const syncServer = { isRunning: true, url: settings.syncUrl, port: Number(new URL(settings.syncUrl).port) };
const pageErrors = [];

/** A window with its own storage, and a proxy between it and the sync server. */
async function newWindow({ isOffline = false } = {}) {
  const proxy = Object.assign(await newProxy(syncServer), { isOffline });
  const page = await browser.newPage({ viewport: DESKTOP });
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => pageErrors.push(error));
  await page.route(`${url}board`, (route) => route.fulfill({ json: { ...settings, syncUrl: proxy.url } }));
  await page.goto(url);
  return Object.assign(page, { proxy });
}

const says = (page, text) =>
  eventually(async () => assert.match(await page.getByRole('status').textContent(), RegExp(text)));
const card = (page, lane, index = 0) =>
  page.getByRole('list', { name: lane }).getByRole('listitem').nth(index);
const title = (...where) => card(...where).getByLabel('Title');

/** The lanes that have cards, with their titles. */
const lanesOf = (page) =>
  page
    .locator('#lanes')
    .evaluate((lanes) =>
      Object.fromEntries(
        [...lanes.querySelectorAll('section:has(li)')].map((lane) => [
          lane.querySelector('h2').textContent,
          [...lane.querySelectorAll('textarea')].map(({ value }) => value),
        ]),
      ),
    );

async function shows(pages, lanes) {
  for (const page of pages) await eventually(async () => assert.deepEqual(await lanesOf(page), lanes));
}

const storedTitles = () => db.value("SELECT jsonb_path_query_array(cards, '$[*].title') FROM boards");
const stores = (titles) => eventually(async () => assert.deepEqual(await storedTitles(), titles));

/** Runs one of the extension's editing functions on the board, which it calls `doc`. */
const editFromSql = (edit) =>
  db.query(`SELECT automerge_store.save(id, (${edit})::bytea, of => 'boards')
    FROM boards, automerge_store.lock(id, of => 'boards') AS doc`);

async function startWith(lanes) {
  const cards = Object.entries(lanes).flatMap(([lane, titles]) => titles.map((title) => ({ title, lane })));
  for (const page of both) await says(page, SAVED);
  await db.query("UPDATE boards SET cards = '[]'");
  await shows(both, {});
  await db.rows('UPDATE boards SET cards = $1', JSON.stringify(cards));
  await shows(both, lanes);
}

async function add(page, text) {
  await page.getByLabel('New card').fill(text);
  await page.getByRole('button', { name: 'Add' }).click();
}

async function putCaret(field, position) {
  await field.focus();
  await field.evaluate((input, index) => input.setSelectionRange(index, index), position);
}

const both = await Promise.all([newWindow(), newWindow({ isOffline: true })]);
const [left, right] = both;

test('a slow first connection says so, and then shows the board', async () => {
  await eventually(async () => assert.equal(await right.locator('#query').textContent(), settings.query));
  await says(right, 'Connecting');
  // By its second failed attempt the page's repo has given the document up as unavailable.
  await right.waitForEvent('websocket');
  await right.waitForEvent('websocket');
  await says(right, 'Connecting');
  right.proxy.isOffline = false;
  await says(right, SAVED);
  assert.deepEqual((await lanesOf(right)).Done, ['Start the board']);
});

test('two windows and the psql command on the page edit one board, and markup stays text', async () => {
  const markup = `<img src=x> O'Neil`;
  await startWith({ 'To do': ['Review'] });
  await add(left, markup);
  await card(right, 'To do').getByLabel('Move right').click();
  await shows(both, { 'To do': [markup], Doing: ['Review'] });
  const [program, ...options] = (await left.locator('#psql').textContent()).split(' ');
  execFileSync(program, ['-X', ...options], { input: await left.locator('#update').textContent() });
  await shows(both, { 'To do': [markup, 'From SQL'], Doing: ['Review'] });
  const rows = ['Doing', '1', 'Review', 'To do', '2', `${markup}, From SQL`];
  await eventually(async () => assert.deepEqual(await right.locator('td').allTextContents(), rows));
  assert.equal(await right.locator('img').count(), 0);
});

test('two people type in one title, and each caret stays in its place', async () => {
  await startWith({ 'To do': ['Buy 🥛'] });
  await putCaret(title(left, 'To do'), 0);
  await putCaret(title(right, 'To do'), 'Buy 🥛'.length);
  const [start, end] = ['Now: ', ' & 🍞!'].map((text) => [...text]);
  for (let typed = 1; typed <= start.length; typed++) {
    await Promise.all([left.keyboard.type(start[typed - 1]), right.keyboard.type(end[typed - 1])]);
    await shows(both, {
      'To do': [`${start.slice(0, typed).join('')}Buy 🥛${end.slice(0, typed).join('')}`],
    });
  }

  await putCaret(title(right, 'To do'), 'Now: Buy'.length);
  await editFromSql("automerge_splice(doc, '{cards,0,title}', 2, 6)");
  await shows(both, { 'To do': ['No 🥛 & 🍞!'] });
  await right.keyboard.type(' more');
  await stores(['No more 🥛 & 🍞!']);
});

test('an IME composition and the focus outlast remote typing and a move of the card', async () => {
  await startWith({ 'To do': ['Go to ', 'Stays'], Doing: ['Busy'] });
  const ime = await left.context().newCDPSession(left);
  const compose = (text) =>
    ime.send('Input.imeSetComposition', { text, selectionStart: text.length, selectionEnd: text.length });
  await putCaret(title(left, 'To do'), 'Go to '.length);
  await compose('とう');
  await shows([right], { 'To do': ['Go to とう', 'Stays'], Doing: ['Busy'] });
  await putCaret(title(right, 'To do'), 0);
  await right.keyboard.type('1. ');
  await card(right, 'To do').getByLabel('Move right').click();
  await shows([left], { 'To do': ['Stays'], Doing: ['Go to とう', 'Busy'] });
  assert.deepEqual(await left.locator('#lanes h2').allTextContents(), ['To do', 'Doing', 'Done']);

  await compose('とうきょう');
  await ime.send('Input.insertText', { text: '東京' });
  await left.keyboard.type('!');
  await shows(both, { 'To do': ['Stays'], Doing: ['1. Go to 東京!', 'Busy'] });
});

test('after a silent network drop a window reconnects, and both get what they missed', async () => {
  await startWith({ 'To do': ['Old'] });
  left.proxy.drop();
  await add(left, 'Unheard');
  await card(right, 'To do').getByLabel('Move right').click();
  await shows(both, { 'To do': ['Unheard'], Doing: ['Old'] });
  await says(left, SAVED);
});

test('offline edits outlast a reload, and the page says where they are', async () => {
  await startWith({ 'To do': ['Old'] });
  left.proxy.isOffline = true;
  left.proxy.cut();
  await says(left, 'Offline. Your edits are in PostgreSQL');
  await add(left, 'On the train');
  await says(left, 'Offline. Your edits are kept in this browser');
  await left.reload();
  await shows([left], { 'To do': ['Old', 'On the train'] });
  await says(left, 'kept in this browser');
  assert.deepEqual(await storedTitles(), ['Old']);
  left.proxy.isOffline = false;
  await says(left, SAVED);
  assert.deepEqual(await storedTitles(), ['Old', 'On the train']);
});

test('cards from SQL show and can be edited, with strings, no id, an unknown lane or no members', async () => {
  await startWith({ 'To do': ['Plain'] });
  await putCaret(title(left, 'To do'), 2);
  await editFromSql(`automerge_set(automerge_set(doc,
    '{cards,0,title}', '"Whole"', as_type => 'string'), '{cards,0,lane}', '"Doing"', as_type => 'string')`);
  await db.query(`UPDATE boards SET cards = cards || '[{"title": 42, "lane": "Someday"}, {}, {}]'`);
  await shows(both, { Doing: ['Whole'], Someday: ['42'], 'No lane': ['', ''] });

  await left.keyboard.type(' again');
  await card(left, 'Doing').getByLabel('Move right').click();
  await title(right, 'No lane', 1).fill('Named');
  await card(right, 'No lane').getByLabel('Delete').click();
  await card(right, 'Someday').getByLabel('Move left').click();
  await shows(both, { Done: ['Whole again', '42'], 'No lane': ['Named'] });
});

test('a double click deletes or moves one card', async () => {
  await startWith({ 'To do': ['One', 'Two', 'Three', 'Four'] });
  await card(left, 'To do').getByLabel('Delete').dblclick();
  await card(left, 'To do').getByLabel('Move right').dblclick();
  await shows(both, { 'To do': ['Three', 'Four'], Doing: ['Two'] });
});

test('an edit that breaks a constraint reaches no one, until a further edit repairs it', async () => {
  const lanes = { 'To do': ['Fourth'], Doing: ['One', 'Two', 'Three'] };
  await startWith(lanes);
  await card(left, 'To do').getByLabel('Move right').click();
  await says(left, 'Not saved: .*at_most_three_doing');
  await left.screenshot({ path: 'build/board-refused.png' });
  assert.deepEqual(await lanesOf(right), lanes);
  await card(left, 'Doing', 1).getByLabel('Move right').click();
  await shows(both, { Doing: ['Fourth', 'Two', 'Three'], Done: ['One'] });
  await says(left, SAVED);
});

test("a viewer's edit is refused, and stays discarded after a reload", async () => {
  await startWith({ 'To do': ['Theirs'] });
  await left.getByRole('link', { name: 'Viewer' }).click();
  await left.waitForURL(/viewer/);
  await add(left, 'Mine');
  await says(left, 'Not saved: ');
  await add(right, 'Also theirs');
  await stores(['Theirs', 'Also theirs']);
  await left.getByRole('button', { name: 'Discard unsaved edits' }).click();
  await shows(both, { 'To do': ['Theirs', 'Also theirs'] });
  await says(left, SAVED);
  await left.reload();
  await says(left, SAVED);
  await shows(both, { 'To do': ['Theirs', 'Also theirs'] });
});

test('long titles are whole, and fit a phone', async () => {
  const sentence = 'Ask whether the old orders have to be moved before the tables are renamed next week';
  await startWith({ 'To do': [sentence, 'Short'], Doing: ['0123456789'.repeat(9)], Done: ['Plan'] });
  await eventually(async () => assert.match(await right.locator('tbody').textContent(), /renamed/));
  for (const [viewport, path] of [
    [DESKTOP, 'build/board.png'],
    [PHONE, 'build/board-phone.png'],
  ]) {
    await right.setViewportSize(viewport);
    await right.screenshot({ path, fullPage: true });
    const overflowing = await right
      .locator('html, textarea')
      .evaluateAll((all) =>
        all
          .filter(
            (each) =>
              each.scrollWidth > each.clientWidth ||
              (each.value && each.scrollHeight > each.clientHeight + 1),
          )
          .map((each) => each.value ?? each.tagName),
      );
    assert.deepEqual(overflowing, []);
  }
});

test('the page says when the board is gone, also after a reload', async () => {
  await db.query('DELETE FROM boards');
  for (const page of both) await says(page, 'This board is gone');
  assert.equal(await right.getByLabel('New card').isVisible(), false);
  await right.reload();
  await says(right, 'This board is gone');
});

test('no page has thrown', () => assert.deepEqual(pageErrors, []));

test('other sites get no token', async () => {
  for (const headers of [{ host: 'other.invalid' }, { origin: 'http://other.invalid' }]) {
    const [response] = await once(get(`${url}tokens/editor`, { headers }), 'response');
    assert.equal(response.resume().statusCode, 403);
  }
});

test('Ctrl-C stops both servers', async () => {
  server.kill('SIGINT');
  assert.deepEqual(await exited, [0, null]);
});
