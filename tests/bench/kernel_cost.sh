#!/usr/bin/env bash
# What recording costs in a guest's kernel, which has only its BTF.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mount -t tmpfs none /usr/lib/debug
mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
READS='/usr/bin/dd if=/dev/zero of=/dev/null bs=3 count=200000'

# bpftrace's -c does not keep other tasks out, so it asks for the command's.
theirs() { bpftrace -e "kprobe:vfs_read /pid == cpid/ { $1 }" -c "$2"; }

cost_head "Cost in Linux $(uname -r), emulated"
# shellcheck disable=SC2086
in_turns '^ *200000 .*count=3$' "$CPROBE" trace vfs_read --by count -- $READS -- '^@\[3\]: 200000$' theirs '@[arg2] = count()' "$READS"
cost_row "Counting 200,000 reads by size" bpftrace
in_turns 'count=832$' "$CPROBE" trace 'vfs_read count' -- /usr/bin/true -- '^832$' theirs 'print(arg2)' /usr/bin/true
cost_row "One probe, from start to finish" bpftrace
# A TCP timer may interrupt the command.
in_turns 'and [0-9]{3} more|probe:tcp_orphan' "$CPROBE" trace 'tcp_*' -- /usr/bin/true -- '^Attaching 1 probe' \
  bpftrace -e 'kprobe:tcp_* /pid == cpid/ { print(func) }' -c /usr/bin/true
cost_row "\`tcp_*\`, from start to finish" bpftrace
# shellcheck disable=SC2086
TIMER=own_milliseconds in_turns '^ *2000[0-9]{2} +probe' "$CPROBE" trace vfs_read%return --hist "\$duration" -- $READS \
  -- '^@spans: 2000[0-9]{2}$' bpftrace_span k{,ret}probe:vfs_read tid tid "$READS"
cost_row "200,000 durations of \`vfs_read\`, in the target's own time" bpftrace
# shellcheck disable=SC2086
TIMER=own_milliseconds in_turns '^ *200000 +span' "$CPROBE" span --from 'vfs_read key=buf' --to 'vfs_write key=buf' --hist "\$duration" -- $READS \
  -- '^@spans: 200000$' bpftrace_span kprobe:vfs_{read,write} arg1 arg1 "$READS"
cost_row "200,000 spans from \`vfs_read\` to \`vfs_write\`, in the target's own time" bpftrace
