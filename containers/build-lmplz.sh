#!/bin/sh
# Builds KenLM's lmplz and build_binary from its sdist, into the bin folder of a virtual environment.
# Needs cmake, a C++ compiler, zlib and Boost (program-options, system, thread, test).
# Usage: build-lmplz.sh VENV CONSTRAINTS
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$1/bin/pip" download --quiet --no-deps --no-binary kenlm --constraint "$2" --dest "$work" kenlm
tar -xzf "$work"/kenlm-*.tar.gz -C "$work" --strip-components 1 --no-same-owner
cmake -S "$work" -B "$work/build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXE_LINKER_FLAGS=-s \
    -DBoost_USE_STATIC_LIBS=ON >/dev/null
cmake --build "$work/build" --parallel "$(getconf _NPROCESSORS_ONLN)" --target lmplz build_binary >/dev/null
cp "$work/build/bin/lmplz" "$work/build/bin/build_binary" "$1/bin/"
