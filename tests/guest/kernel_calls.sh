#!/usr/bin/env bash
# Kernel events that are easily given to the wrong task, or to none.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAMS_HERE=$CASES/kernel_calls

test_a_preempted_tracepoint_keeps_its_record() {
  counts=$(json '"\(.key["$tid"]) \(.count)"' trace -e syscalls:sys_enter_getpgid -e syscalls:sys_enter_dup --by '$tid' -- "$PROGRAMS_HERE/preempted")
  same "$(xargs -n 2 <<<"$counts" | sort)" "$(sort output)"
}

# The thread takes the leader's id in the middle of the call.
test_a_call_survives_an_exec_by_another_thread() {
  same "$(json '.fields | [.argc, .result, .time > 0]' trace --btf 'begin_new_exec%return argc=bprm->argc result=$retval time=$duration' --where 'argc == 3' \
    -- "$PROGRAMS_HERE/thread_exec")" '[3,0,true]'
}

test_kernel_events_of_several_processes() {
  for _ in 1 2 3; do
    perl -e 'getpgrp(1) while select(undef, undef, undef, 0.05) >= 0' &
    pids+=($!)
  done
  wanted=$(printf '%s\n' "${pids[@]:0:2}" | sort | xargs)
  seen() { json .pid "$@" -p "${pids[0]},${pids[1]}" --count 10 --max-overhead off | xargs -n 1 | sort -u | xargs; }
  same "$(seen trace --btf __x64_sys_getpgid)" "$wanted"
  same "$(seen graph --depth 1 __x64_sys_getpgid)" "$wanted"
}

test_an_event_of_other_tasks_draws_a_hint() {
  refuses 0 "-a records all tasks" trace -e block:block_rq_complete -- true
}

run_tests "$@"
