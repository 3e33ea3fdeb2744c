#!/usr/bin/env bash
# The memory budget, against the kernel's own counters.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
CGROUPS=/sys/fs/cgroup

# limited LIMIT ARGUMENT...: cprobe, in a cgroup whose parent has that limit. It leaves the file oom_kills.
limited() {
  local status=0
  mountpoint -q $CGROUPS || mount -t cgroup2 none $CGROUPS
  echo +memory >$CGROUPS/cgroup.subtree_control
  mkdir -p $CGROUPS/limited/run
  echo "$1" >$CGROUPS/limited/memory.max
  (echo $BASHPID >$CGROUPS/limited/run/cgroup.procs && exits "${STATUS:-0}" "${@:2}") || status=$?
  sed -n 's/^oom_kill //p' $CGROUPS/limited/memory.events >oom_kills
  eventually rmdir $CGROUPS/limited/run 2>/dev/null
  rmdir $CGROUPS/limited
  return $status
}

test_leaks_leaves_room_for_its_target() {
  # A sanitized cprobe would else hold on to all that it has freed.
  ASAN_OPTIONS+=:quarantine_size_mb=1
  report=$(limited 400M leaks -v -- "$PROGRAMS/hungry" 2>messages)
  same "$(<oom_kills)" 0
  has "$report" "$((3 << 20)) bytes in 3 objects never freed"
  has "$(<messages)" "Memory is estimated at "
  has "$(<messages)" "that the cgroup $CGROUPS/limited can spare."
}

test_leaks_shrinks_to_fit_a_small_cgroup() {
  [[ -z ${SANITIZED:-} ]] || skip "the sanitizer needs more than this cgroup has"
  gcc -O1 -g -static -o small -x c - <<<'void *malloc(unsigned long), *volatile kept; int main(void) { kept = malloc(77); }'
  has "$(limited 64M leaks --engine bpf -- ./small)" "77 bytes in 1 object allocated at"
  same "$(<oom_kills)" 0
}

test_a_buffer_past_the_budget_is_refused() {
  for run in "trace -x $FIB fib" "graph --btf vfs_read"; do
    # shellcheck disable=SC2086 # $run is several words.
    said=$(STATUS=1 limited 400M $run --buffer-size 131072 -- touch started 2>&1)
    [[ $said =~ "The event buffers would take "(256|512)".0 MiB, and only "[0-9]{2}\.[0-9]" MiB are left" ]] || fail "$said"
    has "$said" "Lower --buffer-size."
    [[ ! -e started ]]
  done
}

# The kernel charges these buffers to no cgroup, so only their size tells.
test_the_graph_tracers_buffers_shrink() {
  limited 300M graph --btf __x64_sys_sync -o /dev/null -- sh -c "cat $T/buffer_total_size_kb $T/instances/*/buffer_total_size_kb >sizes || true" 2>/dev/null
  largest=$(grep -oE '^[0-9]+' sizes | sort -n | tail -n 1)
  ((largest > 4096 && 2 * largest <= 300 * 1024 / 4)) || fail "the buffers have $largest KiB"
}

run_tests "$@"
