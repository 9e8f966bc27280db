# A database, and the sync server on its live table `notes`. docs/install.md shows how to make the secrets.
name: pg_automerge

services:
  database:
    build: .
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
      SYNC_PASSWORD: ${SYNC_PASSWORD:?put it in .env}
    volumes:
      - data:/var/lib/postgresql
      - ./packaging/compose.sql:/docker-entrypoint-initdb.d/notes.sql:ro
    restart: unless-stopped

  sync:
    build: .
    entrypoint: [pg_automerge_sync]
    command: [--table, notes, --listen, '0.0.0.0:3030']
    environment:
      PGHOST: database
      PGDATABASE: postgres
      PGUSER: sync
      PGPASSWORD: ${SYNC_PASSWORD:?put it in .env}
      PG_AUTOMERGE_SYNC_JWT_SECRET: ${JWT_SECRET:?put it in .env}
    ports: ['127.0.0.1:3030:3030']
    # The server itself waits until the database is ready.
    depends_on: [database]
    user: nobody
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  data:
