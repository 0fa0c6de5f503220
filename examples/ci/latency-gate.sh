#!/bin/sh
# Fails if MODEL is more than 5% slower than it was at a git revision.
# Usage: latency-gate.sh MODEL REVISION [OPTIONS...], where the options go to `infermeter compare`.
set -eu
[ $# -ge 2 ] || { echo "usage: latency-gate.sh MODEL REVISION [OPTIONS...]" >&2; exit 2; }
model=$1 revision=$2
name=$(basename -- "$model") folder=$(dirname -- "$model")
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The table names the old model by this folder.
before=$work/$(git -C "$folder" rev-parse --quiet --verify --short "$revision^{commit}" || true)
mkdir -p "$before"
# With the weights beside it, as model.onnx.data or model.bin.
git -C "$folder" -c core.quotePath=false ls-tree "$revision" | while read -r _ kind _ file; do
  case "$kind $file" in
    # With its filters, so that Git LFS gives the contents and not a pointer.
    "blob ${name%.*}".*) git -C "$folder" cat-file --filters "$revision:./$file" > "$before/$file" ;;
  esac
done
[ -f "$before/$name" ] || { echo "error: git has no $model at $revision" >&2; exit 2; }

gate() {
  status=0
  infermeter compare "$before/$name" "$model" --fail-if-slower 5% --markdown "$@" ||
    status=$?
}

gate "$@"
# 4 means that the interval spans the limit. More time narrows it.
if [ $status = 4 ]; then gate "$@" --budget 30s; fi
exit $status
