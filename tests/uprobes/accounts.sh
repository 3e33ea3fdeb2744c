#!/usr/bin/env bash
# Every call and hit is accounted for, and an empty result says why. The program prints the expected counts.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/accounts/prog

test_calls_that_throw_are_counted() {
  returned=$(json .count trace -x "$PROGRAM" risky%return --hist '$duration' -- "$PROGRAM" throw 100)
  same "$((returned + $(<output)))" 100
  has "$(<messages)" "no return was seen for $(<output) calls of probe_prog:risky__return. $(<output) ended without one"
}

test_calls_whose_thread_ends_are_counted() {
  json .fields.n trace -x "$PROGRAM" 'leaves_thread%return n' -- "$PROGRAM" threads 20 >/dev/null
  has "$(<messages)" "$(<output) ended without one"
  lacks "$(<messages)" "had not returned"
}

test_a_call_that_is_still_open_is_counted() {
  "$CPROBE" trace --engine "${ENGINE:-bpf}" -x "$PROGRAM" 'waits%return n' -- "$PROGRAM" wait 0 >output 2>messages &
  eventually grep -qs waiting output
  kill $!
  wait $!
  has "$(<messages)" "1 had not returned when the recording ended"
  lacks "$(<messages)" "ended without one"
}

test_a_deep_recursion_keeps_its_outermost_calls() {
  same "$(json 'select(.fields.n >= 5998) | [.fields[]]' trace -x "$PROGRAM" 'down%return name:string n $retval' -- "$PROGRAM" deep 6000)" \
    '["name",5998,5998] ["name",5999,5999] ["name",6000,6000]'
  same "$(jq -s 'map(.count // 1) | add' events.json)" "$(<output)"
}

test_calls_that_find_no_room_are_counted() {
  [[ $KERNEL == host ]] || skip "it takes 280,000 hits"
  json 'select(.event == "lost") | .cause' trace --engine bpf -x "$PROGRAM" 'down%return name:string' --where 'name == "name"' \
    --by '$pid' -- "$PROGRAM" deep 140000 >causes
  same "$(<causes)" full
  same "$(jq -s 'map(.count) | add' events.json)" "$(<output)"
  has "$(<messages)" "the table of open calls was full"
}

test_an_empty_result_says_why() {
  same "$(json . trace -x "$PROGRAM" risky -- "$PROGRAM" throw 0)" ''
  has "$(<messages)" "there were no hits of probe_prog:risky"
  same "$(json . trace -x "$PROGRAM" 'risky n' --where 'n < 0' -- "$PROGRAM" throw 0)" ''
  has "$(<messages)" "there were no hits of probe_prog:risky"
  same "$(json . trace -x "$PROGRAM" 'risky n' --where 'n < 0' -- "$PROGRAM" throw 9)" ''
  has "$(<messages)" "--where"
  same "$(json . trace --engine bpf -x "$PROGRAM" 'risky n' --where 'n < 0' -- "$PROGRAM" throw 9)" ''
  has "$(<messages)" "--where rejected 9 hits"
  same "$(json . trace --engine bpf -x "$PROGRAM" 'down%return n' --where 'n < 0' -- "$PROGRAM" deep 9)" ''
  has "$(<messages)" "--where rejected $(<output) hits"
  same "$(json . calls risky -- "$PROGRAM" throw 0)" ''
  has "$(<messages)" "there were no hits of risky"
}

test_hits_that_the_condition_cannot_judge_are_counted() {
  same "$(json .fields.n trace --engine bpf -x "$PROGRAM" 'risky n' --where '6 / (n % 3) == 3' -- "$PROGRAM" throw 9)" '2 5 8'
  has "$(<messages)" "--where could not be evaluated for $(<output) hits"
}

run_tests "$@"
