#!/usr/bin/env bash
# -l with 500 kprobes. Runs in a guest, so only the ratio means anything.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

probeable 500 >specs
cprobe --no-inlines --file specs 2>added || fail "$(tail -n 3 added)"
if is_comparing; then
  LEAST_ROUNDS=3 against_baseline "-l in the $KERNEL guest" 'probe:tcp_.*@net/' -l
  exit
fi
ours=$(median "$(milliseconds "$CPROBE" -l)" "$(milliseconds "$CPROBE" -l)" "$(milliseconds "$CPROBE" -l)")
answered 'probe:tcp_.*@net/' cprobe
count=$(wc -l <out)
theirs=$(milliseconds perf probe -l)
answered 'probe:tcp_.*@net/' perf
echo "-l with $count probes in the $KERNEL guest: cprobe $ours ms, perf $theirs ms, $(ratio "$theirs" "$ours")x"
