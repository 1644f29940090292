#!/bin/sh
# g++ without -march=native.
for argument; do
    shift
    [ "$argument" = -march=native ] || set -- "$@" "$argument"
done
exec g++ "$@"
