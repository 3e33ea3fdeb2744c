#!/usr/bin/env bash
# --where means what it does in C, with either engine. The expected values are the programs' own.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/conditions/prog

first_fields() { json 'first(.fields[])' trace -x "$PROGRAM" "$1" --where "$2" -- "$PROGRAM"; } # spec, condition

test_a_constant_is_not_cut_to_the_type_of_its_field() {
  same "$(first_fields 'narrow c h i' 'c < 256 && h < 40000 && i < 3000000000')" "0 1 44 200 255"
  same "$(first_fields 'narrow c h i' 'c == 300 || c == -1 || h == 65537 || i == 200')" 200
}

test_a_condition_on_parameters_and_the_result() {
  same "$(first_fields 'narrow%return c sum=$retval' 'c > 1 && sum % 100 != 0')" "44 255"
  same "$(first_fields 'narrow%return c $retval $duration' 'c > 1 && $retval > 132 && retval < 765 && $duration < 3600s')" 200
}

test_a_negation_before_a_comparison_is_refused() {
  refuses 1 "'!' before '==' is ambiguous" trace -x "$PROGRAM" 'narrow c' --where '!c == 1' -- "$PROGRAM"
  same "$(first_fields 'narrow c' '(!c) == 1 || !(c != 44)')" "0 44"
}

test_a_text_that_was_cut_or_not_read_has_no_verdict() {
  same "$(first_fields 'named id text=text:string' 'text ~ "*z"')" 1
  has "$(<messages)" "could not be evaluated for 2 hits"
  same "$(first_fields 'named id text=text:string' 'text ~ "!*z"')" 2
  same "$(json 'select(.cut) | .fields.id' trace -x "$PROGRAM" 'named id text:string' -- "$PROGRAM")" 3
}

test_the_start_of_a_cut_text_can_decide() {
  [[ ${ENGINE:-} != tracefs ]] || skip "with tracefs, the kernel keeps only a few bytes of so long a text"
  same "$(first_fields 'named id' 'text && text ~ "a?a*" && !(text ~ "b*z")')" 3
  lacks "$(<messages)" "could not be evaluated"
}

test_a_division_by_zero_is_counted() {
  same "$(first_fields 'narrow i' '88 / i >= 2')" "1 44"
  has "$(<messages)" "could not be evaluated for 1 hit"
}

test_durations_are_numbers_of_nanoseconds() {
  same "$(first_fields 'nap%return microseconds took=$duration' 'took > 10ms && took < 3600.5s')" 20000
  same "$(json '[.fields[]]' trace -x "$PROGRAM" 'nap a=microseconds*1us b=microseconds+1.5s c=microseconds+7ns' -- "$PROGRAM")" \
    '[20000000,1500020000,20007]'
}

test_a_call_is_chosen_by_its_duration() {
  [[ ${ENGINE:-} != tracefs ]] || skip "with tracefs, the duration has to be a field"
  same "$(first_fields 'nap%return microseconds' '$duration > 10ms')" 20000
  same "$(first_fields 'nap%return microseconds' '$duration < 0.01s')" ''
}

test_the_kernel_drops_the_hits_that_it_can_judge() {
  # Nothing reads the buffer until fib(15) has made its 1,973 calls, which would not fit.
  same "$(json '.fields.n // .event' trace --buffer-size 16 -x "$FIB" 'fib n' --where 'n > 12 && n % 2' -- "$UNREAD" "$FIB" 15)" "15 13 13"
}

test_the_words_of_the_kernels_filters() {
  [[ ${ENGINE:-} != tracefs ]] || skip "cprobe has to change to tracefs for common_type"
  same "$(first_fields 'narrow c' "comm == 'prog' && CPU & CPUS{0-3,4-8191} && common_pid > 0 && common_type != 0 && c & 0x80")" "200 255"
}

# CONDITIONS=200 tries them all.
test_random_conditions_choose_the_calls_that_the_compiler_does() {
  local program=$PROGRAMS/random/prog number=0 count=${CONDITIONS:-24} condition
  [[ ! -e /share/job ]] || count=${CONDITIONS:-3}
  while read -r condition; do
    cprobe trace -o events -x "$program" 'check id f0 f1 f2 f3 f4 f5 f6 f7 f8' --where "$condition" -- "$program" $((number++)) >chosen </dev/null
    same "$condition: $(matching -o ' id=[0-9]*' events | cut -d = -f 2 | xargs)" "$condition: $(xargs <chosen)"
  done < <(head -n "$count" "$PROGRAMS/random/conditions")
  same "$number" "$count"
}

run_tests "$@"
