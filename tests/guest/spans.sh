#!/usr/bin/env bash
# The span command with an end in the kernel, with only BTF. The expected values are the workloads' own.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
PROGRAM=$CASES/spans/prog
WAITS=$CASES/waits/waits

test_a_span_crosses_between_a_program_and_the_kernel() {
  same "$(json '[.fields.key, .fields.result, .stack[0].function]' span --to 'syscall:close%return key=fd result=$retval' \
    -x "$PROGRAM" --from 'begin key=number' -g -- "$PROGRAM" kernel)" '[701,-9,"begin"] [702,-9,"begin"] [703,-9,"begin"]'
  same "$(json '[.fields.fd, .fields.number]' span --from 'syscall:close fd' --if 'fd > 700' -x "$PROGRAM" --to 'begin number' -- "$PROGRAM" kernel)" \
    '[701,702] [702,703]'
  has "$(<messages)" "1 span never closed"
}

# The second process closes the same descriptor while the first one's span is open.
test_only_a_recorded_task_closes_a_span_by_number() {
  mkfifo opened closed
  { read -r <opened && "$PROGRAM" kernel && echo >closed; } &
  same "$(json '[.event, .fields.key]' span --open --from 'syscall:dup2 key=newfd' --if 'newfd == 701' --to 'syscall:close key=fd' \
    -- bash -c 'exec 701</dev/null; echo >opened; read -r <closed')" '["open",701]'
  has "$(<messages)" "-a records all tasks"
}

# The completion comes in an interrupt, while the command sleeps and a task that is not recorded has the CPU.
test_an_interrupt_closes_a_commands_span() {
  for ((cpu = 0; cpu < $(nproc); cpu++)); do taskset -c "$cpu" chrt --idle 0 sh -c 'while :; do :; done' & done
  same "$(json '[.key[], .count]' span --from 'block:block_rq_issue key=rq who=$comm' --to 'block:block_rq_complete key=rq' --by who \
    -- "$WAITS" disk)" '["disk",50]'
  same "$(json .count span --from 'block:block_rq_issue key=rq->__sector' --to 'block:block_rq_complete key=rq->__sector' --top 1 \
    -- "$WAITS" disk)" 50
}

# The switch to the reader comes in the task that it displaces, which is not recorded.
test_the_schedulers_tracepoints_close_a_span_in_any_task() {
  for ((cpu = 0; cpu < $(nproc); cpu++)); do taskset -c "$cpu" chrt --idle 0 sh -c 'while :; do :; done' & done
  count=$(json .count span --from 'sched:sched_waking key=pid' --if 'comm == "cat"' --to 'sched:sched_switch key=next_pid' --top 1 \
    -- taskset -c 0 bash -c 'mkfifo lines; taskset -c 1 cat lines & exec >lines
      for _ in 1 2 3 4 5; do until [[ $(</proc/$!/wchan) == *pipe_read ]]; do sleep 0.1; done; echo; done; exec >&-; wait')
  ((count >= 5)) || fail "$count spans: $(<messages)"
}

test_a_kernel_mutexs_hold_time() {
  local long
  long=$(json 'select(.duration > 20000000) | [.fields.key, .stack[0:2][].function] | @tsv' \
    span --from 'mutex_lock%return key=lock' --to 'mutex_unlock key=lock' --where '$duration > 1ms' -g -- "$WAITS" mutex)
  if [[ $KERNEL == 5.10 ]]; then
    has "$(<messages)" "lack the kernel's frames above a return probe"
    [[ $long =~ ^0x[0-9a-f]+(\ 0x[0-9a-f]+)+$ ]] || fail "expected two or more keys with no frames: $long"
  else
    same "$(grep -o pipe_write <<<"$long" | wc -l)" 2
  fi
}

run_tests "$@"
