#!/bin/sh
# A checkout's. The wheel has an entry point instead.
exec "$(dirname "$(readlink -f "$0")")/../lib/infermeter/python/bin/python" -P -m infermeter.legacy "$@"
