#!/usr/bin/env bash
# -l with 500 kprobes. Runs in a guest, so only the ratio means anything.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

cprobe -F 'tcp_* & !*.* & !*init* | ext4_[a-m]* & !*.* & !*init* & !*exit*' | sample 1 520 >names
cprobe check names --json | jq -r 'select(.ok) | .spec' | sed -n 1,500p >specs || true
cprobe -q --no-inlines --file specs
ours=$(median "$(milliseconds "$CPROBE" -l)" "$(milliseconds "$CPROBE" -l)" "$(milliseconds "$CPROBE" -l)")
answered 'probe:tcp_.*@net/' cprobe
count=$(wc -l <out)
theirs=$(milliseconds perf probe -l)
answered 'probe:tcp_.*@net/' perf
echo "-l with $count probes in the $KERNEL guest: cprobe $ours ms, perf $theirs ms, $(ratio "$theirs" "$ours")x"
