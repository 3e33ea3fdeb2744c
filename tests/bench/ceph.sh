#!/usr/bin/env bash
# A question about a very large program, whose DWARF is compressed.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
ceph=$("$ROOT/fixtures/fetch-ceph")

cost_head "Debian's ceph-osd"
in_turns 'OpRequestRef.*op' "$CPROBE" --symfs "$ceph" -x "$ceph/usr/bin/ceph-osd" -V OSD::dequeue_op \
  -- 'Symbol op is' gdb -nx -batch -iex "set debug-file-directory $ceph/usr/lib/debug" -ex 'info scope OSD::dequeue_op' "$ceph/usr/bin/ceph-osd"
cost_row "\`-V OSD::dequeue_op\`" gdb
