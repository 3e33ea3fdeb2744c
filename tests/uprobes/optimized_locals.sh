#!/usr/bin/env bash
# Variables that optimized code does not compute, or does not store at once.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILT=$CASES/optimized_locals

point_of() { echo "$1:$(grep -n "/\* $2" "$BUILT/$1" | cut -d : -f 1)"; } # file, comment
in_program() { json "$1" trace -x "$program" "${@:2}" -- "$program"; }    # filter, arguments

test_a_division_or_shift_is_right_or_unknown() {
  "$BUILT/arithmetic-printing" >expected
  for program in "$BUILT"/arithmetic-{gcc,clang}; do
    in_program '.fields | [.rest, .long_rest, .third, .eighth, .wrapped, .page]' \
      "$(point_of arithmetic.c computed) \$vars" | tr ' ' '\n' >shown
    # The first call has small positive arguments, so all of its values are known.
    same "$(head -n 1 shown)" "$(head -n 1 expected)"
    same "$(jq -cn --slurpfile shown shown --slurpfile expected expected \
      '[$shown, $expected | flatten] | transpose | map(select(.[0] != null and .[0] != .[1]))')" '[]'
    same "$(wc -l <shown)" "$(wc -l <expected)"
  done
}

test_a_store_that_is_deferred_past_a_loop_draws_a_note() {
  specs=("$(point_of loops.c global) total step" "$(point_of loops.c local) position" "$(point_of loops.c never) last")
  program=$BUILT/loops-optimized
  in_program . "${specs[@]}" >/dev/null
  has "$(cat messages)" "may keep total in a register"
  has "$(cat messages)" "may keep position in a register"
  has "$(cat messages)" "may keep last in a register"
  program=$BUILT/loops-plain
  same "$(in_program '.fields.total // .fields.position // .fields.last' "${specs[@]}")" "0 30 90 14 24 44 14 24 44"
  lacks "$(cat messages)" "in a register"
}

run_tests "$@"
