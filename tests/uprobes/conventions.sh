#!/usr/bin/env bash
# Values whose place the debug information does not tell, or tells wrongly. The expected values are the constants
# of cases/conventions, or what its programs print. tests/generated covers the same ground at random.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
BUILT=$CASES/conventions

in_program() { json "$1" trace -x "$program" "${@:2}" -- "$program"; } # filter, arguments

test_a_result_that_has_lost_a_half_is_not_made_up() {
  program=$BUILT/c-clang
  same "$(in_program .fields.r '*_used%return r=$retval')" '{"value":5,"error":201} null'
  has "$(<messages)" "no caller is seen to use all of it"
}

test_microsofts_convention() {
  for program in "$BUILT"/c-{gcc,gcc-O0,clang}; do
    same "$(in_program '[.fields[]]' 'microsoft%return $params $retval' 'microsoft_bare%return $retval')" \
      '[1,2,3,4,{"value":5,"error":201},{"value":10,"error":206}] [{"value":5,"error":77}]'
  done
}

test_an_object_is_not_read_behind_a_register_that_was_reloaded() {
  program=$BUILT/reloaded-gcc
  same "$(in_program '.fields | [.used.a, .ignored.a // 25]' 'reloaded $params')" '[1,25]'
}

test_an_unused_go_parameter_is_not_made_up_after_the_stack_grows() {
  program=$BUILT/growing-go
  same "$(in_program '.fields.unused // 77' 'main.descend $params' | tr ' ' '\n' | sort -u)" 77
}

test_integers_of_128_bits() {
  has "$(cprobe calls wide -- "$BUILT/c-gcc")" 'wide(n=1267650600228229401496703205376) = -1267650600228229401496703205376;'
  program=$BUILT/rust-release
  same "$(cprobe trace -x "$program" 'take_wide *n' -- "$program" | sed -n 's/.* n=//p' | xargs)" 'Some(18446744073709551616) None'
}

test_rust_results_are_what_the_program_prints() {
  for program in "$BUILT"/rust-{debug,release}; do
    cprobe trace -x "$program" -o events 'give_*%return value=$retval' -- "$program" >printed
    same "$(sed -n 's/.* value=//p' events)" "$(sed -E 's/Pair|One//' printed)"
  done
}

test_the_duration_of_a_call_that_only_starts_its_work_draws_a_note() {
  for program in "$BUILT"/{rust-debug,rust-release,coroutine-gcc}; do
    has "$(in_program '.fields.duration >= 0' 'later%return $duration')" true
    has "$(<messages)" "only the time to create"
  done
}

test_a_local_that_is_not_assigned_yet_draws_a_note() {
  program=$BUILT/c-gcc-O0
  same "$(in_program .fields.both.error 'main:3 both error')" 201
  has "$(<messages)" "before the declaration of error has run"
  in_program . 'main:3 twice=error*2' >/dev/null
  has "$(<messages)" "before the declaration of error has run"
}

test_a_member_that_is_named_like_a_local_draws_no_note() {
  program=$BUILT/c-gcc-O0
  same "$(in_program .fields.error 'error_of outcome->error' 'error_of%return outcome->error')" '201 201'
  lacks "$(<messages)" "before the declaration"
}

test_a_number_of_an_unknown_encoding_is_not_made_up() {
  for program in "$BUILT"/c-{gcc,gcc-O0,clang}; do
    has "$(cprobe calls gaussian -- "$program")" 'gaussian(n=?) = ?;'
  done
  has "$(cprobe calls decimal -- "$BUILT/c-gcc-O0")" 'decimal(n=?) = ?;'
}

test_a_class_is_shown_as_it_was_passed() {
  for program in "$BUILT"/changed-{gcc,clang}; do
    cprobe trace -x "$program" -o events 'bump n.a' 'Owner::Owner *q' 'Holder::Holder w' 'mixed n.a both counter->a' -- "$program" >printed
    same "$(sed 's/.*: //' events)" "$(<printed)"
  done
}

test_go_arguments_and_results_on_the_stack() {
  for program in "$BUILT"/go-{old,current}; do
    same "$(in_program '[.fields[]]' 'main.put len(b) q' 'main.generic%return k $retval.A' 'main.blank%return $retval.A' \
      'main.get row[1]' 'main.escape $params')" '[5,{"A":[100,200,300]}] ["s",[1,9,3]] [[3,4,5]] [7] [12]'
    refuses 1 "len(b)" trace -x "$program" 'main.put:2 len(b)' -- "$program"
    same "$(in_program '.fields[]' 'main.get m["a"]')" 41
  done
}

# Such a compiler is not in Debian, so the program's table of functions is given the version of Go 1.16.
test_results_of_old_go_are_refused() {
  cp "$BUILT/go-old" old
  table=$(objdump -h old | awk '$2 == ".gopclntab" { print $6 }')
  printf '\xfa' | dd of=old bs=1 seek=$((16#$table)) conv=notrunc status=none
  refuses 1 "by Go before 1.18" trace -x ./old 'main.get%return $retval' -- true
}

run_tests "$@"
