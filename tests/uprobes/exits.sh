#!/usr/bin/env bash
# Returns, seen at a function's exits. The expected values are what the program prints.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
EXITS=$CASES/exits
PROGRAM=$EXITS/prog_gcc
RESULTS='"\(.event | sub(".*:"; "") | sub("__return"; "")) \(.fields.result)"'

in_program() { json "$1" trace -x "$PROGRAM" "${@:2}" -- "$PROGRAM"; } # filter, arguments
return_probes() { matching -c '^r' output; }

test_each_kind_of_tail_call_has_its_result() {
  has "$(objdump -d --disassemble=to_library_if "$EXITS/prog_clang" | grep -v jmp)" '<in_library@plt>'
  for PROGRAM in "$EXITS"/prog_*; do
    in_program . 'to_*%return result=$retval' >/dev/null
    # to_chain and to_library return at one instant.
    same "$PROGRAM: $(jq -r "$RESULTS" events.json | sort | xargs)" "$PROGRAM: $(sort output | xargs)"
    same "$(<messages)" ''
  done
}

test_parameters_and_conditions_pass_into_a_library() {
  same "$(in_program '[.fields.n, .fields.result, .fields.duration > 0]' 'to_library%return n result=$retval $duration' --where 'n > 0')" \
    '[1,6,true] [10,33,true]'
  same "$(in_program .fields.result 'to_library%return result=$retval' --where 'result == 6')" 6
  same "$(in_program '.stack[0].function' -g to_two_libraries%return)" 'main main'
}

test_globals_after_a_tail_call_into_a_library() {
  same "$(in_program '[.fields[], .labels[]]' --engine bpf 'opens%return $retval counter $errno')" '[-1,8,2,"ENOENT"]'
  same "$(in_program '[.fields[]]' --engine tracefs 'opens%return $retval counter')" '[-1,null]'
  has "$(<messages)" "opens may end in a tail call"
}

test_an_unknown_destination_gives_an_event_without_a_result() {
  for PROGRAM in "$EXITS"/{prog_*,retpoline}; do
    same "$PROGRAM: $(in_program '[.fields[]]' 'by_*%return n $retval $duration')" "$PROGRAM: [4,null,null] [1,null,null]"
    has "$(<messages)" "may end in a tail call that cannot be followed"
  done
}

test_a_call_that_a_condition_cannot_judge_is_counted() {
  same "$(in_program .fields.result 'by_pointer%return result=$retval' --where 'result == 8')" ''
  has "$(<messages)" "no return was seen for 1 call "
}

test_a_library_that_was_not_foreseen_is_noticed() {
  same "$(json .event trace -x "$PROGRAM" to_library%return -- env LD_LIBRARY_PATH="$EXITS/other" "$PROGRAM")" ''
  has "$(<messages)" "no return was seen for $(grep -c '^to_library ' output) calls"
}

test_a_launcher_and_a_running_process() {
  same "$(json .fields.result trace -x "$PROGRAM" 'to_library%return result=$retval' -- sh -c "$PROGRAM; true")" '3 6 33'
  start_flow "$FLOW"
  same "$(json '.fields.result - .fields.n' trace -p $! -x "$FLOW" 'leaf%return n result=$retval' --count 2)" '1 1'
}

test_a_launched_program_with_libraries_that_the_launcher_lacks() {
  launch=(-- sh -c "$EXITS/front; true")
  same "$(json .fields.result trace -x "$EXITS/front" 'to_front%return result=$retval' "${launch[@]}")" "$(<output)"
  same "$(json .fields.result trace -x "$EXITS/libfront.so" 'in_front%return result=$retval' "${launch[@]}")" "$(<output)"
}

test_slowing_a_librarys_other_callers_is_announced() {
  in_program . to_ifunc%return >/dev/null
  has "$(<messages)" "to_ifunc ends in a jump into libc.so.6"
}

test_returns_and_computed_gotos_through_thunks() {
  PROGRAM=$EXITS/thunks
  same "$(in_program "$RESULTS" 'to_label%return result=$retval')" "$(grep ^to_label output | xargs)"
}

test_calls_that_share_one_return_are_counted() {
  same "$(in_program '[.fields[]]' 'ping%return n $retval')" '[0,7]'
  has "$(<messages)" "no return was seen for 3 calls"
}

test_data_among_instructions_takes_no_probe() {
  "$EXITS/mixed" >untraced
  same "$(json "$RESULTS" trace -x "$EXITS/mixed" 'mixed_*%return result=$retval:u32' -- "$EXITS/mixed")" \
    "$(grep -v 'skips\|table' untraced | xargs)"
  cmp untraced output
  has "$(<messages)" "mixed_skips has data that cannot be told from its instructions"
  has "$(<messages)" "mixed_table has data that cannot be told from its instructions"
  json . calls 'mixed_*' -- "$EXITS/mixed" >/dev/null
  cmp untraced output
}

test_a_function_of_one_instruction() {
  same "$(in_program '[.fields[]]' 'is_empty%return n')" '[9]'
}

test_lines_shows_the_result_of_a_tail_call() {
  same "$(json '.value // empty' lines -x "$EXITS/prog_clang" to_library_if -- "$EXITS/prog_clang")" '-1 3'
}

test_calls_ends_a_call_at_a_conditional_tail_call() {
  same "$(json '.ending // empty' calls to_library_if -- "$EXITS/prog_clang")" 'returned tail call'
}

test_a_conditional_tail_call_from_cpp_into_a_library() {
  program=$CASES/conditional_tail/prog
  objdump -dC --disassemble='number_in(char const*)' "$program" | grep -qP '\tj(?!mp).*<atol@plt'
  same "$(json .fields.result trace -x "$program" 'number_in%return result=$retval' -- "$program")" "$(xargs <output)"
}

test_a_tail_call_through_a_cpp_librarys_own_plt() {
  library=$CASES/conditional_tail/libown_plt.so
  objdump -dC "$library" | grep -c 'jmp.*<tripled(long)@plt>'
  same "$(json .fields.result trace -x "$library" 'tripled_successor%return result=$retval' -- "${library%/*}/user")" "$(<output)"
}

test_any_depth_of_recursion() {
  same "$(json .fields.n trace -x "$PROGRAMS/steps-O2" 'descend%return n' -- "$PROGRAMS/steps-O2" deep 1000)" "$(seq 0 1000 | xargs)"
}

test_return_probes_are_placed_only_when_asked_for() {
  own='grep "cprobe_run_${PPID}_" /sys/kernel/tracing/uprobe_events'
  json . trace -x "$PROGRAM" by_pointer%return -- sh -c "$own"
  same "$(return_probes)" 0
  json . leaks -- sh -c "$own" >/dev/null
  same "$(return_probes)" 0
  same "$(json .fields.result trace --return-probes -x "$PROGRAM" 'by_pointer%return result=$retval' -- sh -c "$own; $PROGRAM")" 8
  same "$(return_probes)" 1
  has "$(<messages)" "a return probe can crash"
  has "$(cprobe -x "$PROGRAM" -D by_pointer%return 2>&1)" "a return probe can crash"
}

run_tests "$@"
