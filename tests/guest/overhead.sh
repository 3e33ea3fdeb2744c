#!/usr/bin/env bash
# The overhead limit on the kernel's probes, and on the whole system.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
THROTTLED='select(.event == "throttled") | .probe'

start_reader() { dd if=/dev/zero of=/dev/null bs=1 status=none & }

test_the_whole_system_has_a_limit() {
  "$CASES/busy/prog" &
  same "$(json "$THROTTLED" trace -x "$CASES/busy/prog" 'hot n' --where 'n < 0')" probe_prog:hot
}

test_a_kernel_probe_comes_off() {
  start_reader
  same "$(json "$THROTTLED" trace --btf --max-overhead 2 -p $! 'vfs_read%return count' --where 'count == 77')" probe:vfs_read__return
}

test_a_tracepoint_with_stacks_comes_off() {
  start_reader
  same "$(json "$THROTTLED" trace --btf --max-overhead 20 -p $! -e raw_syscalls:sys_enter -g --by id --duration 20)" raw_syscalls:sys_enter
}

test_the_graph_tracer_comes_off() {
  start_reader
  same "$(json "$THROTTLED" graph --summary --buffer-size 64 --max-overhead 2 vfs_read -p $!)" "the kernel's functions"
  same "$(jq -r 'select(.function == "vfs_read") | .incomplete' events.json)" true
}

run_tests "$@"
