#!/usr/bin/env bash
# A signal that comes while the kernel's functions are being hooked.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
WITNESS=$T/instances/witness
BPF_LINK_CREATE=28

has_no_hooks() { [[ -z $(head -n 1 $T/enabled_functions) ]]; }

# The first link only tests for the feature. The second has the entries, and a third would have the returns.
test_a_signal_stops_the_hooking() {
  mkdir $WITNESS
  echo "cmd == $BPF_LINK_CREATE" >$WITNESS/events/syscalls/sys_enter_bpf/filter
  echo 1 >$WITNESS/events/syscalls/sys_enter_bpf/enable
  "$CPROBE" graph --values --btf vfs_read -- touch started 2>messages &
  timeout "${PATIENCE:-120}" head -n 2 $WITNESS/trace_pipe >/dev/null || fail "the witness saw nothing"
  kill -TERM $!
  status=0
  wait $! || status=$?
  eventually no_janitor_runs
  later_links=$(matching -c sys_bpf $WITNESS/trace)
  rmdir $WITNESS
  same "$later_links $status" "0 1"
  has "$(<messages)" "Interrupted before the recording began."
  [[ ! -e started ]]
  has_no_hooks
}

run_tests "$@"
