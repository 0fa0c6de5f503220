#!/bin/sh
# Fails if MODEL is more than 5% slower than it was at a git revision.
# Usage: latency-gate.sh MODEL REVISION [OPTIONS...], where the options go to `infermeter compare`.
set -eu
model=$1 revision=$2
shift 2

before=$(mktemp -d)
trap 'rm -rf "$before"' EXIT
# With its filters, so that Git LFS gives the model and not a pointer.
git cat-file --filters "$revision:./$model" > "$before/before-${model##*/}"

gate() {
  status=0
  infermeter compare "$before/before-${model##*/}" "$model" --fail-if-slower 5% --markdown "$@" ||
    status=$?
}

gate "$@"
# 4 means that the interval spans the limit. More time narrows it.
if [ $status = 4 ]; then gate "$@" --budget 30s; fi
exit $status
