#!/usr/bin/env bash
# --inside records only what a thread or goroutine does during a call. The programs print the marks
# that they make during one.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
INSIDE=$CASES/inside
PROGRAM=$INSIDE/gcc

needs_bpf() { [[ ${ENGINE:-bpf} == bpf ]] || skip "--inside needs the BPF engine"; }

# marks_agree BUILD MODE OPTION...: the recorded marks are those that the program prints.
marks_agree() {
  local spec='mark n' marks
  [[ $1 != go-* ]] || spec=main.$spec
  marks=$(json .fields.n trace -x "$INSIDE/$1" "$spec" "${@:3}" -- "$INSIDE/$1" "$2")
  has "$marks" ' '
  same "$1: $marks" "$1: $(xargs <output)"
  lacks "$(<messages)" "--inside"
}

test_inside_survives_recursion_unwinding_threads_and_forks() {
  needs_bpf
  marks_agree gcc handle --inside handle
  [[ $KERNEL != host ]] || marks_agree gcc-O0-static handle --inside handle
}

test_inside_follows_tail_calls() {
  needs_bpf
  only_on_the_host
  marks_agree gcc tail --inside '*tail'
  marks_agree clang tail --inside tail --inside indirect_tail
  marks=$(json .fields.n trace -x "$PROGRAM" 'mark n' --inside indirect_tail -- "$PROGRAM" unknown_caller)
  same "$marks" "$(head -n 1 output)"
  has "$(<messages)" "1 call of indirect_tail ended in an indirect tail call that cannot be followed"
}

test_inside_follows_inlined_copies() {
  needs_bpf
  only_on_the_host
  for build in gcc gcc-O0-static clang; do marks_agree $build inlined --inside inlined; done
}

test_inside_follows_goroutines() {
  needs_bpf
  only_on_the_host
  for build in go-old go-current; do marks_agree $build all --inside main.handle; done
}

test_inside_a_library_function() {
  needs_bpf
  only_on_the_host
  # Of all the marks, only the signal handler's is made during raise().
  same "$(json .event trace -x "$PROGRAM" mark on_signal --inside raise -- "$PROGRAM" handle)" 'probe_gcc:on_signal probe_gcc:mark'
}

test_inside_includes_the_entry_and_the_return() {
  needs_bpf
  only_on_the_host
  local specs=(-x "$PROGRAM" handle 'handle%return work' --inside handle)
  expected=$(echo probe_gcc:handle{,,,__return,__return,__return})
  same "$(json .event trace "${specs[@]}" -- "$PROGRAM" recursion)" "$expected"
  # With a limit, each event has a program of its own. A return probe replaces the return address.
  same "$(json .event trace "${specs[@]}" --max-overhead 99 --return-probes -- "$PROGRAM" recursion)" "$expected"
}

test_inside_restricts_tables_calls_and_lines() {
  needs_bpf
  only_on_the_host
  counts=$(json .count trace -x "$PROGRAM" mark --inside handle --by '$comm' -- "$PROGRAM" recursion)
  same "$counts" "$(wc -l <output)"
  marks=$(json 'select(.event == "call" and .function == "mark").fields.n' calls --inside handle --save run.db -- "$PROGRAM" recursion)
  same "$marks" "$(xargs <output)"
  same "$(jq -r 'select(.depth == 0) | "\(.event) \(.function)"' events.json | xargs)" 'call handle return handle'
  cprobe report run.db --json -o reported
  diff events.json reported
  marks=$(json 'select(.event == "call").fields.n' lines -x "$PROGRAM" mark --inside handle -- "$PROGRAM" recursion)
  same "$marks" "$(xargs <output)"
}

# The second call has a deeper frame than the first, which was unwound.
test_inside_begins_a_new_tree_after_an_unwound_call() {
  needs_bpf
  only_on_the_host
  for mode in deeper unwinding; do
    same "$(json 'select(.function == "handle") | "\(.event) \(.depth)"' calls --inside handle -- "$PROGRAM" $mode)" 'call 0 return 0 call 0 return 0'
  done
}

test_inside_ends_when_the_overhead_limit_has_removed_the_other_probes() {
  needs_bpf
  only_on_the_host
  "$PROGRAM" busy &
  eventually test "/proc/$!/exe" -ef "$PROGRAM"
  has "$(json 'select(.event == "throttled").probe' trace -p $! -x "$PROGRAM" mark --by '$pid' --inside spin)" probe_gcc:mark
  has "$(<messages)" "They all came off"
}

# The program allocates 1003 and 1004 bytes during the call, and frees the second afterwards.
test_inside_restricts_allocations_but_not_frees() {
  needs_bpf
  only_on_the_host
  same "$(json 'select(.stack).bytes' leaks --inside handle -- "$PROGRAM" allocations)" 1003
  # The target of --inside need not have an allocator.
  same "$(json 'select(.stack).bytes' leaks -x "$PROGRAMS/fib" --inside handle -- "$PROGRAM" allocations)" 1003
}

# Only the opening hit has to be inside: each mark inside is followed by another mark.
test_inside_restricts_the_opening_of_a_span() {
  needs_bpf
  only_on_the_host
  marks=$(json '.fields | "\(.n) \(.opened_by)"' span -x "$PROGRAM" --from 'mark n opened_by=$function' --to mark --inside handle -- "$PROGRAM" recursion)
  same "$marks" "$(sed 's/$/ mark/' output | xargs)"
}

# The program makes two marks outside. They count for the object 1000, and 2000 is never touched inside.
test_inside_chooses_objects_and_counts_all_their_references() {
  needs_bpf
  only_on_the_host
  balances=$(json 'select(.balance).balance' leaks -x "$PROGRAM" --get 'mark ptr=1000' --put 'on_signal ptr=1000' --get 'outside ptr=2000' \
    --inside handle -- "$PROGRAM" recursion)
  same "$balances" $(($(wc -l <output) + 2))
}

test_inside_counts_the_calls_that_a_full_table_drops() {
  needs_bpf
  [[ $KERNEL == host ]] || skip "it takes too long in a guest"
  local goroutines=132000
  read -r shown lost < <(json .count trace -x "$INSIDE/go-current" main.mark --by n --inside main.gather -- "$INSIDE/go-current" $goroutines)
  same $((shown + lost)) $goroutines
  has "$(<messages)" "$lost calls were lost, because the table of open calls was full"
}

test_the_function_is_a_key_and_a_condition() {
  only_on_the_host
  rows=$(json '"\(.key[]) \(.count)"' trace -x "$PROGRAM" '*side' mark --by '$function' --where '$function ~ "*side"' -- "$PROGRAM" recursion)
  same "$rows" "inside $(wc -l <output) outside 2"
}

has_waited() { [[ -e printed ]] && (($(matching -c waiting printed) == $1)); }

test_inside_reports_a_call_that_was_already_open() {
  needs_bpf
  only_on_the_host
  mkfifo input
  exec 4<>input
  "$PROGRAM" waiting <input >printed &
  program=$!
  eventually has_waited 1
  "$CPROBE" calls mark -v -p $program --inside handle --json -o events.json 2>messages &
  tracer=$!
  eventually grep -q 'Recording with' messages
  printf ab >&4
  wait $program $tracer
  same "$(jq 'select(.event == "call") | .fields.n // .function' events.json | xargs)" "handle $(grep -v waiting printed | tail -n 2 | xargs)"
  has "$(<messages)" "1 call of handle began before the recording"
}

test_inside_explains_an_empty_result() {
  needs_bpf
  only_on_the_host
  same "$(json .event trace -x "$PROGRAM" mark --inside handle -- "$PROGRAM" tail)" ''
  has "$(<messages)" "no call of handle began during the recording"
  has "$(<messages)" "no hits of probe_gcc:mark during the calls of --inside"
}

test_inside_refusals() {
  only_on_the_host
  refuses 1 "--inside needs the BPF engine" calls --engine tracefs --inside handle -- "$PROGRAM" tail
  refuses 1 "Did you mean handle" trace --engine bpf -x "$PROGRAM" mark --inside handel -- "$PROGRAM" tail
  refuses 1 "Only $PROGRAM was searched, because of -x." trace -x "$PROGRAM" hrtimer_nanosleep -- "$PROGRAM" tail
  refuses 1 "Only $PROGRAM was searched, because of -x." span -x "$PROGRAM" --from mark --to hrtimer_nanosleep -- "$PROGRAM" tail
  refuses 2 "takes a function's name or a glob" calls --engine bpf --inside 'handle%return' -- "$PROGRAM" tail
  refuses 2 "stack-usage cannot take --inside" stack-usage --inside handle -- "$PROGRAM" tail
}

run_tests "$@"
