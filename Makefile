# Front door to CMake and scripts/. `make` and `make install` use what is installed; the other targets
# first install what is missing.
JOBS ?= $(shell nproc)
export JOBS PG_CONFIG

.PHONY: all install uninstall package demo psql sync-server adapter board serve fuzz soak soak-sync bench lint tidy format clean
.PHONY: test test-engine test-sql test-cluster test-store test-live test-sync test-sanitized test-clients test-upgrade
.PHONY: test-drivers test-package

# Targets share their build folders, and each build is parallel in itself.
.NOTPARALLEL:

all:
	@sh scripts/from-source build

install uninstall:
	@sh scripts/from-source $@

package:
	@scripts/package

demo:
	@scripts/with-server node examples/demo.js $(if $(FILE),"$$FILE")

psql:
	@scripts/with-server psql

sync-server:
	@scripts/build-sync-server

adapter:
	@scripts/build-adapter

board: adapter sync-server
	@scripts/with-server node examples/board/server.js

serve: sync-server
	@scripts/with-server node examples/serve.js

test: test-engine test-sql test-cluster test-store

test-engine:
	@scripts/test-engine

test-sql:
	@scripts/with-server scripts/test-sql $(TESTS)

test-cluster:
	@scripts/with-server node --test --test-reporter=spec --test-concurrency=2 $(or $(TESTS),tests/cluster/*.test.js)

test-store: adapter
	@$(MAKE) -s test-cluster TESTS="$(or $(TESTS),tests/store/*.test.js)"

# The part of those that leans most on the server's version.
test-live:
	@$(MAKE) -s test-cluster TESTS="$(patsubst %,tests/store/live-%.test.js,attach columns rights schema values)"

# These six are not part of `make test`: they take further builds, a browser, a JDK or root.
test-sync: adapter sync-server
	@$(MAKE) -s test-cluster TESTS="$(or $(TESTS),tests/sync/*.test.js)"

test-sanitized:
	@SANITIZE=1 $(MAKE) -s test-sql TESTS=
	@SANITIZE=1 $(MAKE) -s test-store TESTS="tests/cluster/*.test.js tests/store/*.test.js tests/package/sanitizers/*.test.js"
	@SANITIZE=1 $(MAKE) -s test-sync TESTS=

test-clients: adapter sync-server
	@$(MAKE) -s test-cluster TESTS="$(or $(TESTS),tests/clients/*.test.js)"

test-upgrade:
	@UPGRADE_FROM=15 $(MAKE) -s test-cluster TESTS="tests/cluster/upgrade.test.js $(wildcard tests/upgrade/*.test.js)"

test-drivers:
	@$(MAKE) -s test-cluster TESTS=tests/drivers/examples.test.js

# One file at a time, since they share the system's PostgreSQL.
test-package:
	@scripts/with-server node --test --test-reporter=spec --test-concurrency=1 $(or $(TESTS),tests/package/*.test.js)

fuzz:
	@scripts/fuzz $(SECONDS_EACH)

soak:
	@scripts/with-server node tests/cluster/soak.js $(MINUTES)

soak-sync: sync-server
	@scripts/with-server node tests/sync/soak.js $(MINUTES)

bench: adapter sync-server
	@scripts/with-server node bench/main.js $(ARGS)

lint:
	@scripts/lint

tidy:
	@scripts/tidy

format:
	@scripts/lint --fix

clean:
	rm -rf build
