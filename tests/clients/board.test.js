// The board example in two windows of headless Chromium. It leaves a picture in build/board.png.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { WebSocket } from 'ws';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { setUp } from '../support/setup.js';

const MARKUP = `<img src=x> O'Neil`;
const [executablePath, libraries] = setUp('need_chromium; echo "$CHROMIUM"; echo "${LD_LIBRARY_PATH:-}"');
const db = await newDatabase();

async function startBoard() {
  const server = spawn(process.execPath, ['examples/board/server.js'], {
    env: { ...process.env, PGDATABASE: db.database, PORT: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  after(() => server.kill());
  const exited = once(server, 'exit');
  const [output] = await Promise.race([once(server.stdout, 'data'), exited]);
  const [url] = String(output).match(/http:\/\/127\.0\.0\.1:\d+\//);
  return { url, stop: () => server.kill() && exited };
}

const titlesIn = (page, lane) =>
  page
    .getByRole('list', { name: lane })
    .getByLabel('Title')
    .evaluateAll((inputs) => inputs.map(({ value }) => value));

async function add(page, title) {
  await page.getByLabel('New card').fill(title);
  await page.getByRole('button', { name: 'Add' }).click();
}

/** Waits until each page has these titles in its lanes, and in the result of its query. */
async function assertShown(pages, lanes) {
  const rows = Object.keys(lanes)
    .sort()
    .flatMap((lane) => [lane, String(lanes[lane].length), [...lanes[lane]].sort().join(', ')]);
  for (const page of pages) {
    await eventually(async () => {
      for (const [lane, titles] of Object.entries(lanes))
        assert.deepEqual(await titlesIn(page, lane), titles);
      assert.deepEqual(await page.locator('td').allTextContents(), rows);
    });
  }
}

test('two windows edit one board, SQL shows it, and it outlives the server', async () => {
  const browser = await chromium.launch({
    executablePath,
    env: { ...process.env, LD_LIBRARY_PATH: libraries ?? '' },
    args: ['--disable-gpu', '--disable-quic'],
  });
  after(() => browser.close());
  const errors = [];
  async function open(url) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 520 } });
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(url);
    return page;
  }

  const board = await startBoard();
  const pages = [await open(board.url), await open(board.url)];
  const [left, right] = pages;
  const titles = ['Write the plan', 'Review', MARKUP, 'Mistake'];
  for (const [index, title] of titles.entries()) {
    await add(pages[index % 2], title);
    await assertShown(pages, { 'To do': titles.slice(0, index + 1) });
  }

  const card = (page, lane, index) => page.getByRole('list', { name: lane }).getByRole('listitem').nth(index);
  await card(left, 'To do', 3).getByLabel('Delete').click();
  await card(right, 'To do', 0).getByLabel('Move right').click();
  await card(left, 'Doing', 0).getByLabel('Move right').click();
  await card(right, 'To do', 0).getByLabel('Move right').click();
  await Promise.all([
    card(left, 'Doing', 0)
      .getByLabel('Title')
      .focus()
      .then(async () => {
        await left.keyboard.press('End');
        await left.keyboard.type(' the schema', { delay: 30 });
      }),
    add(right, 'Ship'),
  ]);
  const lanes = { 'To do': [MARKUP, 'Ship'], Doing: ['Review the schema'], Done: ['Write the plan'] };
  await assertShown(pages, lanes);
  assert.equal(await right.locator('img').count(), 0);
  await right.screenshot({ path: 'build/board.png' });

  await Promise.all(pages.map((page) => page.close()));
  assert.deepEqual(await board.stop(), [0, null]);
  await assertShown([await open((await startBoard()).url)], lanes);
  assert.deepEqual(errors, []);
});

test('the server refuses requests that come from other sites', async () => {
  const { url } = await startBoard();
  const [response] = await once(get(`${url}rows`, { headers: { host: 'other.invalid' } }), 'response');
  assert.equal(response.resume().statusCode, 403);
  const socket = new WebSocket(url.replace('http', 'ws'), { origin: 'http://other.invalid' });
  await assert.rejects(once(socket, 'open'), /401/);
});
