"""python3 psycopg3.py SAVE CHANGE OUTPUT (see docs/drivers.md)"""

import json
import sys
from pathlib import Path

import psycopg
from psycopg.types.json import Jsonb


def main(doc_id: str, save: bytes, change: bytes, output: Path) -> None:
    with psycopg.connect() as db:
        [(heads,)] = db.execute(
            "INSERT INTO docs VALUES (%s, %s::bytea) RETURNING automerge_heads(doc)", (doc_id, save)
        )
        db.execute("UPDATE docs SET doc = merge(doc, %s::bytea) WHERE id = %s", (change, doc_id))
        [(content, news)] = db.execute(
            "SELECT doc::jsonb, automerge_changes_bytes(doc, %s) FROM docs WHERE doc @> %s",
            (heads, Jsonb({"status": "open"})),
        )

    print(json.dumps(content))
    output.write_bytes(news)


if __name__ == "__main__":
    save_file, change_file, output_file = map(Path, sys.argv[1:])
    main("plan", save_file.read_bytes(), change_file.read_bytes(), output_file)
