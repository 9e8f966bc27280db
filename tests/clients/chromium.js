import { after } from 'node:test';
import { chromium } from 'playwright-core';
import { setUp } from '../support/setup.js';

/** A headless Chromium that closes when the enclosing test or file ends. */
export async function newBrowser() {
  const [executablePath, libraries] = setUp('need_chromium; echo "$CHROMIUM"; echo "${LD_LIBRARY_PATH:-}"');
  const browser = await chromium.launch({
    executablePath,
    env: { ...process.env, LD_LIBRARY_PATH: libraries ?? '' },
    args: ['--disable-gpu', '--disable-quic'],
  });
  after(() => browser.close());
  return browser;
}
