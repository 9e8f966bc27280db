# shellcheck shell=bash
# Makes the builds that follow share what they compile. Source it from the repository's root.
source scripts/setup.sh
need ccache
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$PWD/build/ccache
# With relative paths, other build folders and other copies of the sources match.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# The packages are built without -Werror, and after the tests' builds. In an empty cache they can hide no warning.
export CCACHE_IGNOREOPTIONS=-Werror
rm -rf "$CCACHE_DIR"
