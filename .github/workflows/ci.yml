name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { postgres: 18, targets: test }
          - { postgres: 18, targets: test-sanitized }
          - { postgres: 17, targets: test-sql }
          - { postgres: 16, targets: test-sql }
          - { postgres: 15, targets: test-sql test-live }
          - { postgres: 18, targets: test-sync test-clients test-upgrade test-drivers test-package }
    env:
      PG_VERSION: ${{ matrix.postgres }}
    steps:
      - uses: actions/checkout@v4
        # The upgrade test builds the last release.
        with: { fetch-depth: 0 }
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo env PATH="$PATH" scripts/install-toolchain
      - run: source scripts/ccache.sh && make ${{ matrix.targets }}

  # Ubuntu 24.04 lacks clang 22, which these need.
  clang:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/install-toolchain
      - run: make lint tidy fuzz

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg PG_MAJOR=18 -t pg_automerge .
