# shellcheck shell=bash
# Functions that install what is missing and build the extension. Source it from the repository's root.
set -euo pipefail
shopt -s inherit_errexit
source scripts/versions.sh

# Root's downloads go where the unprivileged server can read them.
if ((EUID == 0)); then
  cache=/var/cache/pg_automerge
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/pg_automerge
fi
JOBS=${JOBS:-$(nproc)}

fail() {
  echo "$*" >&2
  exit 1
}

# Runs a command while no other installs anything.
exclusively() {
  mkdir -p "$cache"
  (
    flock 9
    "$@" 9>&-
  ) 9>"$cache/lock"
}

# Where packages are unpacked instead of installed.
unpacked=$cache/unpacked
use_unpacked() {
  [[ -d $unpacked && :$PATH: != *:$unpacked/usr/bin:* ]] || return 0
  local triplet=$HOSTTYPE-linux-gnu
  export PATH=$PATH:$unpacked/usr/bin
  export CMAKE_PREFIX_PATH=$unpacked/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CPLUS_INCLUDE_PATH=$unpacked/usr/include/$triplet${CPLUS_INCLUDE_PATH:+:$CPLUS_INCLUDE_PATH}
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$unpacked/usr/lib/$triplet:$unpacked/lib/$triplet:$unpacked/usr/lib
}
use_unpacked

# apt-get with lists and downloads of its own, which takes no privileges.
private_apt() {
  mkdir -p "$cache"/apt/{lists,archives}/partial
  (cd "$cache/apt/archives" &&
    apt-get -qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" -o "Dir::State::lists=$cache/apt/lists" \
      -o "Dir::Cache=$cache/apt" "$@")
}

# Unpacks what private_apt has downloaded. A link may lead from an unpacked file to an installed one, or back.
unpack_downloads() {
  local link target
  mkdir -p "$unpacked"
  find "$cache/apt/archives" -name '*.deb' -exec dpkg -x {} "$unpacked" \; -delete
  while IFS= read -rd '' link; do
    target=$(readlink -m "$link")
    if [[ $target == "$unpacked"/* ]]; then target=${target#"$unpacked"}; else target=$unpacked$target; fi
    [[ ! -e $target ]] || ln -sfn "$target" "$link"
  done < <(find "$unpacked" -xtype l -print0)
}

unpack_packages() {
  local package
  for package; do
    # These look for their own files in fixed places.
    [[ ! $package =~ ^(python3.*|default-jdk.*)$ ]] ||
      fail "Only an administrator can install $package. Ask for: apt-get install $*"
  done
  private_apt update 2>/dev/null || true
  private_apt install -y --download-only --no-install-recommends "$@"
  unpack_downloads
  for package; do touch "$unpacked/.has-$package"; done
}

may_install() { ((EUID == 0)) || sudo -n true 2>/dev/null || sudo -v 2>/dev/null; }

as_root() {
  if ((EUID == 0)); then env "$@"; else sudo env "$@"; fi
}

apt_get() { as_root DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=600 "$@" >/dev/null; }

install_packages() {
  # One unreachable source among several does not matter.
  apt_get update || true
  apt_get install --no-install-recommends "$@"
}

is_installed() { [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

# Installs those of the named Debian packages that are missing. On other systems that is left to the user.
need() {
  local package missing=()
  command -v apt-get >/dev/null || return 0
  for package; do
    is_installed "$package" || [[ -e $unpacked/.has-$package ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  if may_install; then
    exclusively install_packages "${missing[@]}"
  else
    exclusively unpack_packages "${missing[@]}" >&2
    use_unpacked
  fi
}

# Debian's own compiler and CMake are too old, so those are left to the user.
need_toolchain() {
  need make libc6-dev libssl-dev libisal-dev zlib1g-dev libsimdjson-dev
}

need_sync_server_libraries() {
  need libboost-dev libcbor-dev libcjose-dev libcli11-dev libjansson-dev libpq-dev libspdlog-dev liburiparser-dev \
    nlohmann-json3-dev
}

need_node_modules() {
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --engine-strict --ignore-scripts --loglevel=error >/dev/null
}

# Prints the option with which clang finds the C++ library of the compiler on the path.
gcc_library_option() { echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"; }

# Sets CHROMIUM, if it is not given. Debian's launcher cannot find a browser that was only unpacked.
need_chromium() {
  [[ -z ${CHROMIUM:-} ]] || return 0
  command -v chromium >/dev/null || need chromium fonts-dejavu-core
  CHROMIUM=$(command -v chromium) || fail "Set CHROMIUM to the program of a Chromium browser."
  [[ $CHROMIUM != "$unpacked"/* ]] || CHROMIUM=$unpacked/usr/lib/chromium/chromium
}

install_conda_postgres() {
  [[ ! -x $2/bin/pg_config ]] || return 0
  echo "Installing PostgreSQL $1 from conda-forge"
  micromamba create -qy -p "$2" --override-channels -c conda-forge "postgresql=$1"
}

# Installing the server would start a service, and installing its headers would bring clang.
unpack_debian_postgres() {
  [[ ! -e $unpacked/.has-postgresql-$1-for-tests ]] || return 0
  echo "Unpacking PostgreSQL $1 in $unpacked"
  private_apt update 2>/dev/null || true
  private_apt download "postgresql-server-dev-$1" ||
    fail "apt has no PostgreSQL $1. Set PG_CONFIG, or install micromamba to get any version."
  private_apt install -y --download-only --no-install-recommends --reinstall "postgresql-$1" "postgresql-client-$1"
  unpack_downloads
  touch "$unpacked/.has-postgresql-$1-for-tests"
}

# Prints the major version that PG_VERSION asks for, if it is set.
requested_postgres_version() {
  local version=${PG_VERSION:-}
  # The official Docker image sets the same variable, to a full version.
  version=${version%%[!0-9]*}
  [[ -z ${PG_VERSION:-} ]] || is_supported_major "$version" ||
    fail "pg_automerge needs PostgreSQL $supported_versions, but PG_VERSION is $PG_VERSION."
  echo "$version"
}

local_postgres_majors() {
  printf '%s\n' {"$unpacked",}/usr/lib/postgresql/*/bin/postgres | sed -nE 's#.*/([0-9]+)/bin/postgres$#\1#p'
}

# Prints the newest supported major version of those on standard input.
newest_supported_major() {
  local major
  while read -r major; do
    if is_supported_major "$major"; then echo "$major"; fi
  done | sort -n | tail -n 1
}

# Prints PG_VERSION, or else the newest supported major version that is here, or else that apt offers.
debian_postgres_version() {
  local version
  version=$(requested_postgres_version)
  [[ -n $version ]] || version=$(local_postgres_majors | newest_supported_major)
  if [[ -z $version ]]; then
    private_apt update 2>/dev/null || true
    version=$(apt-cache -o "Dir::State::lists=$cache/apt/lists" -o "Dir::Cache=$cache/apt" \
      search --names-only '^postgresql-[0-9]+$' | sed -E 's/^postgresql-([0-9]+).*/\1/' | newest_supported_major)
  fi
  [[ -n $version ]] || fail "apt offers no PostgreSQL $supported_versions. Set PG_CONFIG."
  echo "$version"
}

# Sets PG_CONFIG, if it is not given: to conda-forge's PG_VERSION or newest, or without micromamba to Debian's.
need_postgres() {
  local version
  if [[ -z ${PG_CONFIG:-} ]] && command -v micromamba >/dev/null; then
    version=$(requested_postgres_version)
    version=${version:-$newest_major}
    exclusively install_conda_postgres "$version" "$cache/postgresql-$version" >&2
    PG_CONFIG=$cache/postgresql-$version/bin/pg_config
  elif [[ -z ${PG_CONFIG:-} ]]; then
    command -v apt-get >/dev/null || fail "Set PG_CONFIG to the pg_config of PostgreSQL $supported_versions."
    version=$(debian_postgres_version)
    PG_CONFIG=/usr/lib/postgresql/$version/bin/pg_config
    if ! is_installed "postgresql-$version" || ! is_installed "postgresql-server-dev-$version"; then
      exclusively unpack_debian_postgres "$version" >&2
      use_unpacked
      PG_CONFIG=$unpacked$PG_CONFIG
    fi
  fi
  PG_CONFIG=$(scripts/find-pg-config "$PG_CONFIG")
  export PG_CONFIG
}

# Configures and builds in a directory, showing the output only if that fails.
build() {
  local directory=$1
  shift
  mkdir -p "$directory"
  [[ -e $directory/CMakeCache.txt ]] || echo "Building in $directory" >&2
  { cmake -S . -B "$directory" "$@" && cmake --build "$directory" -j "$JOBS"; } >"$directory/log" 2>&1 ||
    { grep -v '^\[' "$directory/log" >&2 && return 1; }
}

# Builds for the chosen server, and sets EXTENSION_BUILD to the directory. SANITIZE=1 adds ASan and UBSan.
build_extension() {
  need_toolchain
  need_postgres
  EXTENSION_BUILD=$PWD/build/$("$PG_CONFIG" --version | awk '{ print "postgresql-" $2 }')${SANITIZE:+-sanitized}
  export EXTENSION_BUILD
  build "$EXTENSION_BUILD" -DPG_CONFIG="$PG_CONFIG" -DWARNINGS_AS_ERRORS="${CI:-OFF}" -DSANITIZE="${SANITIZE:+ON}"
}
