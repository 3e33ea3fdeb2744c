#!/usr/bin/env bash
# cprobe trace and cprobe leaks, on programs.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
STACK='[.stack[] | .function + (if .inlined then "*" else "" end)] | join(",")'

test_a_running_process_with_all_its_threads() {
  start_flow "$FLOW"
  target=$!
  start_flow "$FLOW"
  same "$(json '"\(.pid):\(.fields.n)"' trace -x "$FLOW" 'leaf n' -p $target --count 40 | tr ' ' '\n' | sort -u | xargs)" "$target:1 $target:2"
  same "$(wc -l <events.json)" 40
}

is_recording() { [[ -s shown ]]; }

first_byte_of_leaf() { # process
  local base offset
  base=$(sed '1!d; s/-.*//' "/proc/$1/maps") offset=$(nm "$FLOW" | awk '$3 == "_Z4leafi" { print $1 }')
  dd if="/proc/$1/mem" bs=1 skip=$((0x$base + 0x$offset)) count=1 status=none | od -An -tx1 | xargs
}

test_a_uprobe_stays_out_of_other_processes() {
  start_flow "$FLOW"
  bystander=$!
  start_flow "$FLOW"
  target=$!
  "$CPROBE" trace -x "$FLOW" leaf -p $target -o shown &
  eventually is_recording
  same "$(first_byte_of_leaf $target)" cc
  same "$(first_byte_of_leaf $bystander)" "$(objdump -d --disassemble=_Z4leafi "$FLOW" | awk '/^ +[0-9a-f]+:/ { print $2; exit }')"
  kill $!
  wait $!
}

test_user_stacks_under_return_probes() {
  for mode in dwarf fp; do
    program=$PROGRAMS/stack$([[ $mode == dwarf ]] || echo -fp)
    for returns in --return-probes ''; do
      stacks=$(json "$STACK" trace $returns --call-graph $mode -x "$program" bottom inner inner%return outer%return -- "$program")
      has "$stacks" "inner,between*,outer,main,__libc_start_call_main"
      has "$stacks" " bottom,inner,between*,outer,main,"
      has "$stacks" " between*,outer,main,"
      [[ $mode == fp ]] || has "$stacks" "qsort_r,inner,between*,outer,main,"
    done
  done
  same "$(json "$STACK" trace --call-graph fp -x "$FIB" fib -- "$FIB" 3 | sed 's/,__libc[^ ]*//g')" \
    "fib,main fib,fib,main fib,fib,fib,main fib,fib,fib,main fib,fib,main"
  has "$(cprobe trace --format folded -x "$FIB" 'fib:3' -- "$FIB" 3)" ";main;fib;fib;fib 2"
}

test_losses_are_counted_to_the_end() {
  # cprobe is stopped for the whole of the run, so nothing follows the loss in the buffer.
  cprobe trace --json --buffer-size 8 -x "$FIB" fib -o events -- "$UNREAD" "$FIB" 15 2>messages
  hits=$(jq -s 'map(select(.event != "lost")) | length' events)
  lost=$(jq -s 'map(.count) | add' events)
  # fib(15) makes 1973 calls.
  ((hits < 1973 && hits + lost == 1973))
  has "$(<messages)" "$lost events were lost"
}

test_nothing_is_left_however_it_ends() {
  start_flow "$FLOW"
  target=$!
  set -m
  declare -A statuses=([INT]=0 [TERM]=0 [KILL]=137)
  for signal in "${!statuses[@]}"; do
    rm -f shown
    "$CPROBE" trace -x "$FLOW" leaf -p $target -o shown &
    eventually is_recording
    kill -"$signal" $!
    ends_with "${statuses[$signal]}" wait $!
    eventually is_as_found
  done
  has "$(cprobe trace -x "$FLOW" leaf -p $target | head -n 1)" probe_flow:leaf
  refuses 1 "No space left" trace -x "$FLOW" leaf -p $target -o /dev/full
  is_as_found
}

test_two_runs_at_once() {
  # Each command waits before and after its work, so both runs have their probes armed for all of both.
  # shellcheck disable=SC2016 # for the other shell
  work='pause() { touch "$1"; while test -e "$1"; do sleep 0.05; done; }; pause "$0.ready"; "$FIB" "$1"; pause "$0.done"'
  cprobe trace -x "$FIB" fib -o one -- sh -c "$work" one 10 &
  cprobe trace -x "$FIB" fib -o two -- sh -c "$work" two 9 &
  for stage in ready 'done'; do
    eventually test -e one.$stage -a -e two.$stage
    rm {one,two}.$stage
  done
  wait
  same "$(wc -l <one) $(wc -l <two)" "177 109"
}

test_returns_that_are_too_deep_are_counted() {
  # Of descend()'s 1001 calls, the kernel follows the outer 64.
  for stacks in --call-graph=none --max-stack=1; do
    same "$(json 'select(.event == "lost") | .count' trace --return-probes $stacks -x "$PROGRAMS/steps-O2" 'descend%return n' -- "$PROGRAMS/steps-O2" deep 1000)" 937
    same "$(grep -c descend__return events.json)" 64
  done
}

test_a_program_that_was_replaced_or_is_setuid() {
  cp "$FLOW" flow
  start_flow ./flow
  rm flow
  cp "$FIB" flow
  same "$(json '.stack[0].function' trace --max-stack 1 -x ./flow leaf -p $! --count 1)" leaf
  chown 65534 flow
  chmod u+s flow
  has "$(cprobe trace -x ./flow fib -- ./flow 1 2>&1)" "Add -a."
}

test_a_program_that_was_deleted() {
  mkdir folder
  cp "$FLOW" folder/flow
  ln -s folder/flow link
  start_flow folder/flow
  rm -r folder
  for path in folder/flow ./link; do
    same "$(json '.stack[0].function' trace --max-stack 1 -x $path leaf -p $! --count 1)" leaf
  done
}

test_a_stack_through_a_signal_after_a_call_through_null() {
  program=$CASES/signals/prog
  same "$(json '.stack[:5][].function' trace -g -x "$program" on_fault -- "$program")" \
    "on_fault [signal frame] null call_back main"
  same "$(json '.stack[:3][].function' trace --call-graph dwarf,65528 -x "$program" on_fault -- "$program" own-stack)" \
    "on_fault [signal frame] null"
  has "$(<messages)" sigaltstack
  lacks "$(<messages)" "Copy more"
}

test_a_stack_that_is_cut_short_draws_a_warning() {
  has "$(cprobe trace --call-graph dwarf,64 -x "$FIB" fib -- "$FIB" 3 2>&1)" "cut short"
  whole=$(cprobe trace -g -x "$FIB" fib -- "$FIB" 3 2>&1)
  has "$whole" __libc_start_main
  lacks "$whole" "cut short"
}

test_a_programs_leaks() {
  same "$(json '[.stack[0].function, .count, .bytes]' leaks -x "$PROGRAMS/leak" \
    --alloc "node_new%return ptr=\$retval size" --free 'node_free ptr=node' -- "$PROGRAMS/leak")" \
    '["big_leak",3,300] ["small_leak",5,40]'
  same "$(json .bytes leaks -x "$PROGRAMS/leak" --free 'node_grow%return ptr=node' \
    --alloc "node_grow%return ptr=\$retval size" -- "$PROGRAMS/leak")" 12
  has "$(cprobe leaks --buffer-size 16 -x "$PROGRAMS/leak" --alloc "node_new%return ptr=\$retval size" \
    --free 'node_free ptr=node' -- "$UNREAD" "$PROGRAMS/leak" 500 2>&1)" "This report is unsure"
}

test_leaks_with_a_failed_realloc_and_a_vfork_child() {
  program=$CASES/reallocs/prog
  same "$(json '[.count, .bytes, .unsure]' leaks -x "$program" --alloc "get%return ptr=\$retval size" --free 'put ptr' \
    --alloc "resize%return ptr=\$retval size" --free 'resize ptr' -- "$program")" '[1,100,false]'
}

test_the_time_of_a_hit() {
  # shellcheck disable=SC2016 # the dollar signs are cprobe's
  cprobe trace --json -o events -x "$FIB" 'fib n now=$time' --where '$time > 1ms' -- "$FIB" 2
  same "$(jq -r '"\(.fields.n) \(.fields.now == .time)"' events | xargs)" "2 true 1 true 0 true"
  # shellcheck disable=SC2016
  same "$(json .fields.n trace -x "$FIB" 'fib n' --where '$time < 1ms' -- "$FIB" 2)" ""
}

run_tests "$@"
