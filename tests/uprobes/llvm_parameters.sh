#!/usr/bin/env bash
# Parameters that clang and rustc describe late, in part or wrongly. The expected values are the constants of
# cases/llvm_parameters. tests/generated covers the same ground at random.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
BUILT=$CASES/llvm_parameters

in_program() { json "$2" trace -x "$BUILT/$1" "${@:3}" -- "$BUILT/$1"; } # program, filter, specs

test_a_parameter_without_an_entry_does_not_displace_the_others() {
  same "$(in_program c-O0 '[.fields[]]' 'after_omitted $params')" '[1,2,3,{"a":21,"b":22}]'
}

# Each may be unknown. What is left once the unknown ones are filled in must be the arguments.
test_an_assignment_is_not_taken_for_the_argument() {
  local filter='.fields | [.n // 74565, .a // 1, .p.a // 21, .p.b // 22, .f.low // 12] | select(. != [74565, 1, 21, 22, 12])'
  same "$(in_program c-O2 "[$filter]" {masked,shifted,assigned,swapped}' $params')" '[] [] [] []'
}

test_a_parameter_is_traced_back_from_where_it_is_first_described() {
  same "$(in_program c-Os '.fields[]' {stored,incremented,split}' $params')" '{"low":74565,"high":11} 3 {"a":4,"b":5,"c":6,"d":7}'
  same "$(in_program rust .fields.pair 'incremented pair')" '[30,40]'
}

test_unused_objects_that_are_known_all_the_same() {
  same "$(in_program c-O2 .fields 'ignoring $params')" '{"unused":{"a":7,"b":8,"c":9},"nothing":{}}'
}

test_an_address_on_the_stack_is_not_taken_for_the_object() {
  same "$(in_program rust '.fields | [.wide // 77, .last // [7, 8, 9]]' {wide_by_address,after_wide_pair}' $params')" \
    '[77,[7,8,9]] [77,[7,8,9]]'
}

test_an_unwind_table_that_runs_ahead_of_a_push_does_not_hide_the_function() {
  has "$(cprobe -x "$BUILT/early-frame-arm64" -D 'early%return')" 'r:probe_early'
  refuses 1 'is not entered by a call' -x "$BUILT/early-frame-arm64" -D 'fragment%return'
}

test_a_slot_is_not_read_before_its_push() {
  refuses 1 "location of the 'p.a' variable" -x "$BUILT/early-push-arm64" -D 'pushed p.a'
}

test_a_program_of_another_architecture_is_not_recorded() {
  refuses 1 'is for arm64' trace -x "$BUILT/early-frame-arm64" early -- true
  refuses 1 'is for arm64' calls -x "$BUILT/early-frame-arm64" early -- true
}

run_tests "$@"
