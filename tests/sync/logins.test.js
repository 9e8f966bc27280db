// Who may connect, and as which role.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventually } from '../support/eventually.js';
import { newInstance, newSyncDatabase, newUnjoinedClient, newWireClient } from '../support/sync-server.js';
import { newSigner, secondsFromNow, signToken } from '../support/tokens.js';
import { EMPTY_HANDED } from '../support/wire.js';
import { newFile } from './files.js';
import { assertClosed, newNote, storedNote, upload } from './notes.js';

const database = await newSyncDatabase();
const { db, roles } = database;
const [rsa, elliptic] = [newSigner('RS256', 'rsa'), newSigner('ES256', 'elliptic')];
const jwks = newFile(JSON.stringify({ keys: [rsa.jwk, elliptic.jwk] }));
const [superuser, bypasser, heir, foreign, anonymous] = [
  'super',
  'bypasser',
  'heir',
  'foreign',
  'anonymous',
].map((name) => `${roles.member}_${name}`);
await db.query(`
  CREATE ROLE ${superuser} SUPERUSER;
  CREATE ROLE ${bypasser} BYPASSRLS IN ROLE ${roles.member};
  CREATE ROLE ${heir} IN ROLE ${roles.owner};
  CREATE ROLE ${foreign} IN ROLE ${roles.member};
  CREATE ROLE ${anonymous} IN ROLE ${roles.member};
  CREATE POLICY anonymous ON notes FOR SELECT TO ${anonymous} USING (title = 'Public');
  GRANT ${[superuser, bypasser, heir, anonymous, roles.owner]} TO ${roles.login}`);
const [note, publicNote] = [await storedNote(database), await storedNote(database, { title: 'Public' })];
const instance = await newInstance(database, { args: ['--jwks', jwks] });
const editor = database.token('editor');
const as = (claims, signer) => database.token('editor', claims, signer);

async function assertReads(target, token, options, { id, heads } = note) {
  const client = await newWireClient(target, token, options);
  assert.deepEqual((await client.request(id)).sync?.heads, heads);
}

/** The client sends all that it can without waiting for an answer, and gets nothing but the error. */
async function assertTurnedAway(target, token, code, options) {
  const client = await newUnjoinedClient(target, token, options);
  const joining = client.join();
  const created = newNote();
  client.send({ type: 'request', targetId: 'server', documentId: note.id, data: EMPTY_HANDED });
  client.peer = { senderId: 'server' };
  upload(client, created);
  await joining.catch(() => {});
  await assertClosed(client, code);
  assert.deepEqual(
    client.messages.filter(({ documentId }) => documentId),
    [],
  );
  assert.equal(await database.heads(created.id), undefined);
}

const assertForbidden = (target, options) =>
  assert.rejects(newUnjoinedClient(target, undefined, options), /403/);

describe('tokens', { concurrency: true }, () => {
  const [header, , signature] = database.token('viewer').split('.');
  const valid = {
    HS256: editor,
    RS256: as({}, rsa),
    ES256: as({}, elliptic),
    'times that hold': as({ nbf: secondsFromNow(-60), exp: secondsFromNow(3600) }),
    'an expiry beyond any clock': as({ exp: 1e15 }),
    'any audience and issuer': as({ aud: 'anyone', iss: 'anyone' }),
  };
  for (const [name, token] of Object.entries(valid))
    test(`are taken with ${name}`, () => assertReads(instance, token));

  const invalid = {
    'no token': undefined,
    'an empty token': '',
    garbage: 'not.a.token',
    'alg none': as({}, { alg: 'none' }),
    'alg None': as({}, { alg: 'None' }),
    'no signature': editor.replace(/[^.]+$/, ''),
    'a shortened signature': editor.slice(0, -4),
    'other claims than were signed': [header, editor.split('.')[1], signature].join('.'),
    'another secret': as({}, { key: 'another secret that is just as long as that' }),
    'an empty secret': as({}, { key: '' }),
    'another RSA key': as({}, newSigner('RS256', 'rsa')),
    'another elliptic key': as({}, newSigner('ES256', 'elliptic')),
    'an elliptic signature of zeros': as({}, elliptic).replace(
      /[^.]+$/,
      Buffer.alloc(64).toString('base64url'),
    ),
    'a public key as the secret': as(
      {},
      { kid: 'rsa', key: rsa.publicKey.export({ type: 'spki', format: 'pem' }) },
    ),
    'an expiry in the past': as({ exp: secondsFromNow(-2) }),
    'an expiry of 0': as({ exp: 0 }),
    'an expiry that is no number': as({ exp: 'never' }),
    'a start in the future': as({ nbf: secondsFromNow(3600) }),
    'a start beyond any clock': as({ nbf: 1e19 }),
    'claims that are no object': signToken([roles.member]),
    'no role': as({ role: undefined }),
    'a role that is no string': as({ role: [roles.member] }),
  };
  for (const [name, token] of Object.entries(invalid))
    test(`are refused with ${name}`, () => assertTurnedAway(instance, token, 4401));

  test('close their connection when they expire, and not before', async () => {
    const exp = secondsFromNow(2);
    const client = await newUnjoinedClient(instance, as({ exp }));
    await client.join().catch(() => {});
    await assertClosed(client, 4401);
    assert.ok(Date.now() > exp * 1000 - 100);
  });

  test('signed with a secret are refused by a server that has only public keys', async () => {
    const env = { PG_AUTOMERGE_SYNC_JWT_SECRET: undefined };
    const keyed = await newInstance(database, { args: ['--jwks', jwks], env });
    await assertReads(keyed, valid.RS256);
    for (const token of [editor, invalid['an empty secret'], invalid['a public key as the secret']])
      await assertTurnedAway(keyed, token, 4401);
  });

  test('are verified by a list of keys or one key, also as Windows saves them', async () => {
    for (const keys of [[elliptic.jwk, rsa.jwk], rsa.jwk]) {
      const file = newFile(`\ufeff${JSON.stringify(keys, null, 2).replaceAll('\n', '\r\n')}\r\n`);
      await assertReads(await newInstance(database, { args: ['--jwks', file] }), valid.RS256);
    }
  });

  test('must have the --audience and the --issuer', async () => {
    const strict = await newInstance(database, { args: ['--audience', 'app', '--issuer', 'login'] });
    for (const aud of ['app', ['other', 'app']]) await assertReads(strict, as({ aud, iss: 'login' }));
    for (const aud of [undefined, 'other', 'apps', ['other'], []])
      await assertTurnedAway(strict, as({ aud, iss: 'login' }), 4401);
    for (const iss of [undefined, 'other']) await assertTurnedAway(strict, as({ aud: 'app', iss }), 4401);
  });

  test('are found in a header, among cookies and among parameters', async () => {
    await assertReads(instance, undefined, { headers: { Authorization: `Bearer ${editor}` } });
    await assertReads(instance, undefined, { headers: { Cookie: `my_token=x; token=${editor}; b=2` } });
    await assertReads({ url: `${instance.url}/sync?my_token=x&token=${editor}&b=2` });
  });

  test('are found only in the cookie that --cookie names', async () => {
    const named = await newInstance(database, { args: ['--cookie', 'session'] });
    await assertReads(named, undefined, { headers: { Cookie: `session=${editor}` } });
    await assertTurnedAway(named, undefined, 4401, { headers: { Cookie: `token=${editor}` } });
  });

  test('are never logged', async () => {
    const talkative = await newInstance(database, { args: ['--log-level', 'debug'] });
    const tokens = [
      editor,
      invalid['an expiry in the past'],
      invalid['another secret'],
      as({ role: foreign }),
    ];
    for (const token of tokens) {
      const headers = [{ Authorization: `Bearer ${token}` }, { Cookie: `token=${token}` }];
      for (const [inQuery, options] of [[token], ...headers.map((headers) => [undefined, { headers }])]) {
        const client = await newUnjoinedClient(talkative, inQuery, options);
        client.socket.send('malformed');
        await client.closed();
      }
      await assertForbidden(talkative, { headers: headers[1], origin: 'https://evil.example' });
      await talkative.get(`/nowhere?token=${token}`);
    }
    await talkative.stop();
    for (const part of tokens.flatMap((token) => token.split('.').slice(1)))
      assert.ok(!talkative.log.includes(part), talkative.log);
  });
});

describe('a role is refused that', { concurrency: true }, () => {
  const refused = {
    'is a superuser': superuser,
    'bypasses row security': bypasser,
    'owns the table': roles.owner,
    "inherits from the table's owner": heir,
    'the login may not become': foreign,
    'does not exist': 'nobody at all',
    'is "none", which would mean the login': 'none',
    'holds SQL': `${roles.member}"; RESET ROLE; --`,
  };
  for (const [name, role] of Object.entries(refused))
    test(name, () => assertTurnedAway(instance, as({ role }), 4403));

  test('is a superuser, on the built-in store too', async () => {
    await assertTurnedAway(await newInstance(database, { table: null }), as({ role: superuser }), 4403);
  });

  test('gains BYPASSRLS after it was first used', async () => {
    const role = `${roles.member}_promoted`;
    await db.query(`CREATE ROLE ${role} IN ROLE ${roles.member} ROLE ${roles.login}`);
    const client = await newWireClient(instance, as({ role }));
    await client.request(note.id);
    await db.query(`ALTER ROLE ${role} BYPASSRLS`);
    await eventually(() => assert.equal(client.closeCode, 4403));
  });
});

describe('with --anon-role', { concurrency: true }, async () => {
  const open = await newInstance(database, { args: ['--anon-role', anonymous] });

  test('a client without a token reads what that role may', async () => {
    await assertReads(open, undefined, {}, publicNote);
    assert.equal((await (await newWireClient(open)).request(note.id)).type, 'doc-unavailable');
  });

  test('a token without a role has that role, and its claims', async () => {
    await assertReads(open, signToken({ sub: 'stranger' }), {}, publicNote);
    await assertReads(open, signToken({ sub: 'viewer' }));
  });

  test('a bad token is still refused', () => assertTurnedAway(open, as({ exp: 1 }), 4401));

  test('only a page on localhost may connect without a token', async () => {
    await assertReads(open, undefined, { origin: 'http://localhost:5173' }, publicNote);
    await assertForbidden(open, { origin: 'https://evil.example' });
    // A name that its owner has pointed at this machine is its own origin.
    await assertForbidden(open, { origin: 'http://evil.example', headers: { Host: 'evil.example' } });
  });
});

describe('Origin', { concurrency: true }, () => {
  const cookieFrom = (origin, headers) => ({ origin, headers: { Cookie: `token=${editor}`, ...headers } });
  const remote = { Host: 'sync.example' };

  test('does not count for a token that the page itself sends', async () => {
    await assertReads(instance, editor, { origin: 'https://any.example' });
  });

  test("of a cookie may be localhost for a server on localhost, or the server's own", async () => {
    for (const origin of ['http://localhost:5173', 'http://127.0.0.1:5173'])
      await assertReads(instance, undefined, cookieFrom(origin));
    await assertReads(instance, undefined, cookieFrom('https://sync.example', remote));
  });

  test('of a cookie may be no other', async () => {
    for (const origin of [
      'https://evil.example',
      'http://localhost.evil.example',
      'http://127.0.0.1.evil.example',
      'null',
    ])
      await assertForbidden(instance, cookieFrom(origin));
    for (const origin of [
      'http://localhost:5173',
      'https://sync.example.evil.example',
      'https://sync.example:8443',
    ])
      await assertForbidden(instance, cookieFrom(origin, remote));
  });

  test('must be one of --allow-origin', async () => {
    const allowed = ['https://app.example', 'https://admin.example'];
    const args = ['--anon-role', anonymous, ...allowed.flatMap((origin) => ['--allow-origin', origin])];
    const listed = await newInstance(database, { args });
    for (const origin of allowed) {
      await assertReads(listed, undefined, cookieFrom(origin));
      await assertReads(listed, undefined, { origin }, publicNote);
    }
    for (const origin of ['http://app.example', 'https://app.example.evil.example', 'http://localhost:5173'])
      for (const options of [cookieFrom(origin), { origin }]) await assertForbidden(listed, options);
  });

  test('may be any with --allow-origin *', async () => {
    const open = await newInstance(database, { args: ['--allow-origin', '*'] });
    await assertReads(open, undefined, cookieFrom('https://any.example'));
  });
});
