# The official PostgreSQL image, plus the extension and the sync server:
# docker build --build-arg PG_MAJOR=18 -t pg_automerge .
ARG PG_MAJOR=18

FROM postgres:${PG_MAJOR}-bookworm AS build
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY . /src
RUN /src/scripts/install-toolchain && /src/scripts/package deb

FROM postgres:${PG_MAJOR}-bookworm
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/*.deb \
    && rm -rf /var/lib/apt/lists/*
