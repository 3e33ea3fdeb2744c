#!/usr/bin/env bash
# Conditions on a tracepoint's cpumask. The kernel sends to a mask only if it has two other CPUs to interrupt.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

set_online() { echo "$1" | tee /sys/devices/system/cpu/cpu{1,70}/online >/dev/null; }

test_a_cpumask_is_compared_with_a_list() {
  local holds='cpumask == CPUS{1,70} && cpumask & CPUS{64-127} && cpumask & CPUS{1} && cpumask != CPUS{1}'
  local fails='cpumask & CPUS{0,2-69,71-8191} || cpumask == CPUS{1,70,200} || cpu == CPUS{0-1}'
  set_online 1
  # This setting changes the kernel's code, which interrupts every other CPU.
  shown=$(json '[.key[]]' trace -e ipi:ipi_send_cpumask --where "cpu == CPUS{0} && $holds" --by "($fails)" -- \
    taskset -c 0 sh -c 'echo 1 >/proc/sys/kernel/sched_schedstats; echo 0 >/proc/sys/kernel/sched_schedstats')
  set_online 0
  same "$shown" '[0]'
}

run_tests "$@"
