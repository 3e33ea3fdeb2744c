#!/usr/bin/env bash
# Parameters that gcc describes wrongly at a function's entry, or not at all. The expected values are the constants
# of cases/arguments. tests/generated covers the same ground at random.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE

in_build() { # build, filter, specs
  json "$2" trace -x "$CASES/arguments/$1" "${@:3}" -- "$CASES/arguments/$1"
}

test_an_unmarked_ms_abi_function_is_not_read_from_its_empty_slots() {
  for build in O0 O2; do
    same "$(in_build $build '.fields | .t // .s.a' 'by_address $params' 'unread_copy $params' 'home_slot $params')" \
      '{"a":21,"b":22,"c":23} {"a":21,"b":22,"c":23} 31'
  done
}

test_an_object_is_not_read_through_a_register_that_gets_its_address_later() {
  same "$(in_build Os '.fields | [.b.words[0], .t.a]' 'copied $params')" '[71,21]'
}

test_a_constant_that_a_template_assigns_is_not_shown_as_its_argument() {
  same "$(in_build O0 .fields.n 'incremented $params')" 100
  same "$(in_build O2 '.fields.n // 100' 'incremented $params')" 100
}

test_a_wide_integer_is_read_before_a_clone_moves_it() {
  has "$(cprobe calls moved -- "$CASES/arguments/O2")" 'w=18446744073709551621'
}

test_parameters_without_a_location_are_found_by_the_convention() {
  for build in O2 lto; do
    same "$(in_build $build '.fields | [.t, .first, .second, .split, .whole | values]' \
      'cleared $params' 'second_is_kept $params' 'after_a_split $params')" \
      '[{"a":21,"b":22,"c":23}] [{"a":13,"b":14}] [{"a":11,"b":12}]'
  done
}

test_a_register_that_is_read_as_padding_is_not_taken_for_a_parameter() {
  same "$(in_build O2 '.fields | [.b, .unused]' 'reads_padding $params')" '[8,null]'
}

test_a_removed_parameter_is_shown_if_every_call_passes_the_same() {
  for build in O2 dwarf4; do
    same "$(in_build $build .fields.count 'ignores_this this->count')" 41
    same "$(in_build $build '.fields | keys' 'called_on_two $params')" '["n"] ["n"]'
  done
}

test_a_constant_reference_is_shown_with_lto() {
  same "$(in_build lto .fields.n 'refers $params')" 7
}

run_tests "$@"
