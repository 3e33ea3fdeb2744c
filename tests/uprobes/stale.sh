#!/usr/bin/env bash
# Values and counts that the debug information cannot vouch for must draw a note.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILT=$CASES/stale

point_of() { echo "$1:$(grep -n "$2" "$BUILT/$1" | cut -d : -f 1)"; } # file, comment
in_program() { json "$1" trace -x "$program" "${@:2}" -- "$program"; } # filter, arguments

test_a_local_that_some_path_does_not_assign_draws_a_note() {
  for program in "$BUILT"/plain-{gcc,clang}; do
    same "$(in_program .fields.late "$(point_of prog.c 'some are') late sometimes by_some_cases partly.second")" 1
    has "$(<messages)" "before the assignment of sometimes, by_some_cases, partly, so"
    in_program . "$(point_of prog.c 'nothing is') late by_address text:string" >/dev/null
    has "$(<messages)" "before the assignment of late, by_address, text, so"
  done
}

test_a_local_that_every_path_assigns_draws_no_note() {
  spec="$(point_of prog.c 'some are') late always by_address by_case indexed[1] partly.first cleared.third text:string"
  for program in "$BUILT"/plain-{gcc,clang}; do
    same "$(in_program '[.fields[]]' "$spec") $(<messages)" '[1,3,5,11,6,7,0,"set"] '
  done
}

test_a_part_of_a_temporary_that_the_caller_omits_draws_a_note() {
  program=$BUILT/optimized
  # gcc has deleted the stores of 777 and 778, which first_of does not read.
  lacks "$(objdump -d --disassemble=pass_temporary "$program")" "$(printf %#x 778)"
  in_program . 'first_of triple->first triple->third' >/dev/null
  has "$(<messages)" "a caller leaves unwritten for third, so"
  same "$(in_program '[.fields[]]' 'first_of triple->first' 'second_of triple->third') $(<messages)" '[1] [888] '
}

test_a_line_after_a_trap_begins_once() {
  program=$BUILT/loops
  same "$(in_program 1 "$(point_of loops.rs 'after a trap')")" 1
}

test_a_loop_on_one_line_is_counted_by_lines_and_noted_by_trace() {
  program=$BUILT/loops
  # Each loop tests its condition once more than its five iterations.
  same "$(json 'select(.text // "" | test("while")) | .count' lines -x "$program" loops::halve --summary -- "$program")" "6 6"
  for comment in turns 'after a trap'; do
    in_program . "$(point_of loops.rs "$comment")" >/dev/null
    has "$(<messages)" "holds a whole loop"
  done
  same "$(in_program 1 "$(point_of loops.rs plain)") $(<messages)" "1 "
}

run_tests "$@"
