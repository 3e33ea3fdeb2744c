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

test_a_call_that_only_seemed_unwound_is_reported() {
  has "$(json .ending calls resumes yields -- "$PROGRAM" switch 0)" unwound
  has "$(<messages)" "$(grep -c resumed output) of the calls that are shown as unwound returned later"
  has "$(json .ending calls risky -- "$PROGRAM" throw 9)" unwound
  lacks "$(<messages)" "returned later"
}

test_a_childs_return_after_a_tail_call_is_shown_or_reported() {
  results=$(json .fields.result trace -x "$PROGRAM" 'forks%return result=$retval' -- "$PROGRAM" fork 0)
  has "$results" "$(sort -n output | tail -n 1)"
  [[ $(wc -w <<<"$results") == "$(wc -l <output)" ]] || has "$(<messages)" "the child's return has no event"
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

test_a_duration_says_what_the_probes_cost() {
  json . calls request leaf sleeper -- "$PROGRAM" hot 3000 30 >/dev/null
  returns=$(jq -s 'map(select(.event == "return"))' events.json)
  jq -e 'all(.overhead > 0 and .overhead <= .duration)' <<<"$returns"
  # The request has its callees' probes and as many again between them. A sleep is no overhead.
  jq -e '(map(select(.function == "leaf").overhead) | add) < .[-2].overhead and .[-1].duration - .[-1].overhead >= 25e6' <<<"$returns"
}

test_min_time_goes_by_the_rest() {
  json . calls request leaf --min-time 2us -- "$PROGRAM" hot 2000 0 >/dev/null
  jq -es 'map(select(.event == "return")) | any(.function == "request") and all(.duration - .overhead >= 2000)' events.json
  refuses 0 "--min-time hid all 11 calls" calls request leaf --min-time 100s -- "$PROGRAM" hot 10 0
}

test_time_that_follows_a_tail_call_is_not_lost_silently() {
  refuses 0 "counts as their caller's: jumps_to_sleep." calls --min-time 10ms -- "$PROGRAM" jump 30
  refuses 0 "counts as their caller's: jumps_to_sleep." calls jumps_to_sleep --summary -- "$PROGRAM" jump 30
  lacks "$(cprobe calls main jumps_to_sleep --min-time 100s -- "$PROGRAM" jump 0 2>&1)" "their caller's"
}

test_a_deep_tree_is_not_all_indentation() {
  cprobe calls down -o tree -- "$PROGRAM" deep 2000 >output
  same "$(grep -c 'down(' tree)" "$(<output)"
  has "$(grep 'n=0)' tree)" "[2000] down("
  (($(wc -L <tree) < 200))
}

test_a_return_shows_the_memory_that_its_call_changed() {
  fill=(trace --engine bpf -x "$PROGRAM" 'fill%return out->size out->kind global_size whole=*out late=at_return(out->size)' -- "$PROGRAM" fill 4096)
  same "$(json '[.fields.size, .fields.global_size, .fields.late, (.fields | length)]' "${fill[@]}")" '[0,4096,4096,5] [4096,4096,4096,5]'
  same "$(jq -c .changed events.json | paste -sd ' ')" \
    '{"size":[0,4096],"global_size":[0,4096],"whole":[{"size":0,"kind":7},{"size":4096,"kind":7}]} null'
  has "$(cprobe "${fill[@]}")" 'size=0 -> 4096 kind=7 global_size=0 -> 4096 whole={size=0, kind=7} -> {size=4096, kind=7} late=4096'
  same "$(json .changed trace --engine bpf -x "$PROGRAM" 'fill%return twice=out->size*2 array(&out->size,2) next=size+1' -- "$PROGRAM" fill 5)" \
    '{"twice":[0,10],"size":[[0,7],[5,7]]} null'
  same "$(json .changed.size trace --where 'size == 0' "${fill[@]:1}")" '[0,4096]'
}

# From Linux 6.13 on, a large enough BPF stack is per CPU, even in a program that can be preempted.
test_preempted_probes_keep_their_hits_apart() {
  [[ ${ENGINE:-bpf} == bpf ]] || skip "only BPF programs have a stack"
  program=$CASES/preempted/prog
  json . trace --engine bpf -x "$program" 'in_s*' --by '$function' -- "$program" >/dev/null
  same "$(jq -r '"\(.key[]) \(.count)"' events.json | sort)" "$(<output)"
}

run_tests "$@"
