// A database of its own for each test file, on the server that scripts/with-server started.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import pg from 'pg';

export class Connection extends pg.Client {
  /** Options are pg.Client's. */
  static async open(options) {
    const connection = new Connection(options);
    await connection.connect();
    return connection;
  }

  async rows(sql, ...values) {
    return (await this.query(sql, values)).rows;
  }

  async row(sql, ...values) {
    return (await this.rows(sql, ...values))[0];
  }

  /** The first column of the first row. */
  async value(sql, ...values) {
    return (await this.query({ text: sql, values, rowMode: 'array' })).rows[0][0];
  }

  /** The error of a statement that must fail with this SQLSTATE. */
  async refusal(code, sql, ...values) {
    const error = await this.query(sql, values).then(
      () => assert.fail(`accepted: ${sql}`),
      (failure) => failure,
    );
    assert.equal(error.code, code, error.message);
    return error;
  }
}

let databases = 0;

/** A connection to a new database with the extension. It closes when the enclosing test or file ends. */
export async function newDatabase(options = '') {
  const database = `test_${process.pid}_${++databases}`;
  const admin = await Connection.open();
  await admin.query(`CREATE DATABASE ${database} TEMPLATE template0 ${options}`);
  await admin.end();
  const db = await connectTo({ database });
  await db.query('CREATE EXTENSION pg_automerge');
  return db;
}

/** Another connection to the same database, likewise closed. */
export async function connectTo({ host, database }) {
  const db = await Connection.open({ host, database });
  after(() => db.end());
  return db;
}
