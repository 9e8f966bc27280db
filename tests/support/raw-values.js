// A stored value exactly as it lies in a table, known hashes included. Only a superuser can make these.

/** Creates raw_value(automerge) and its inverse, which validates nothing. */
export const RAW_FUNCTIONS = `
  CREATE FUNCTION raw_value(automerge) RETURNS bytea AS 'byteasend' LANGUAGE internal STRICT;
  CREATE FUNCTION from_raw_value(bytea) RETURNS automerge AS 'byteasend' LANGUAGE internal STRICT`;
