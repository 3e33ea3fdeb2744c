#!/usr/bin/env bash
# Machines that are not as they booted: CPUs come and go, addresses are hidden, PIDs are a container's.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
CPU=/sys/devices/system/cpu/cpu1/online

# while_set FILE VALUE COMMAND...
while_set() {
  local before status=0
  before=$(<"$1")
  echo "$2" >"$1"
  "${@:3}" || status=$?
  echo "$before" >"$1"
  return $status
}

test_a_cpu_that_comes_online_is_recorded() {
  # The CPU starts twice, as the kernel drops a CPU's events when it stops. Its first moments may be missed, so
  # a negative n is repeated until it shows. The one call that follows must then be recorded.
  cat >work <<'WORK'
for n in 1 0; do
  echo 0 >"$1"
  echo 1 >"$1"
  until grep -q "\"n\": *-1$n" events.json; do taskset 2 "$FIB" -1$n; done
  taskset 2 "$FIB" $n
done
WORK
  same "$(while_set $CPU 0 json 'select(.cpu == 1 and .fields.n >= 0) | .fields.n' trace -a -x "$FIB" 'fib n' -- timeout 90 sh work $CPU)" "1 0"
  has "$(<messages)" "CPU 1 came online"
}

test_kernel_leaks_with_a_cpu_offline() {
  has "$(while_set $CPU 0 cprobe leaks --alloc kmem:kmalloc --free kmem:kfree --size bytes_req -- true)" "never freed"
}

test_graph_says_why_it_cannot_see_the_kernel() {
  while_set /proc/sys/kernel/kptr_restrict 2 refuses 1 kptr_restrict graph vfs_read -- true
  has "$(ends_with 1 unshare --pid --fork --mount-proc "$CPROBE" graph vfs_read -- true 2>&1)" "PID namespace"
}

test_kernel_stacks_say_why_they_have_no_names() {
  has "$(while_set /proc/sys/kernel/kptr_restrict 2 cprobe trace -g -e sched:sched_process_exec -- true 2>&1)" kptr_restrict
}

run_tests "$@"
