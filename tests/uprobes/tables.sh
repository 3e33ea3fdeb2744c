#!/usr/bin/env bash
# Counts and histograms. fib(n) is called fib(16 - n) times for fib(15), and fib(0) as often as fib(2).
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

WIDE=$CASES/wide_tables/prog

in_fib() { json "$1" trace -x "$FIB" "${@:2}" -- "$FIB" 15; } # filter, arguments

test_counts_by_keys() {
  same "$(in_fib '[.key.n, .count]' fib --by n --top 3)" '[1,610] [0,377] [2,377]'
  same "$(in_fib '[.key[], .count]' 'fib n' --by 'n > 12, $comm' --where 'n > 10')" '[0,"fib",8] [1,"fib",4]'
}

test_sums_percentiles_and_buckets() {
  same "$(in_fib '[.count, .sum, .min, .p50, .max, [.buckets[] | [.from, .to, .count]]]' 'fib n' --hist 'n - 13' --where 'n > 10')" \
    '[12,-10,-2,-1,2,[[-3,-2,5],[-1,-1,3],[0,0,2],[1,1,1],[2,3,1]]]'
  # The 99th percentile of n is 10, since 12 calls have more and 20 as much or more.
  in_fib . fib --hist 'n * 1000003' >row
  jq -e '.p99 > 9500000 and .p99 < 10500000' row
  has "$(cprobe trace -x "$FIB" fib%return --hist '$duration' -- "$FIB" 5)" " us .. "
}

test_only_an_integer_is_summed() {
  local program=$CASES/literals/prog value
  for value in d f wide maybe pair s:string; do
    refuses 1 "'$value' cannot be summed, as it is not an integer" trace -x "$program" amounts --hist "$value" -- "$program"
  done
  refuses 1 "'text' cannot be summed" trace -x "$program" 'amounts text=s:string' --hist text -- "$program"
  refuses 1 "network byte order" trace -x "$program" amounts --hist port -- "$program"
  same "$(json '[.count, .sum]' trace -x "$program" amounts --hist n -- "$program")" '[3,6]'
}

test_the_key_and_the_size_of_leaks_are_integers() {
  local program=$CASES/literals/prog
  refuses 1 "'size' cannot be summed" leaks -x "$program" --alloc 'amounts ptr=n size=d' --free 'say ptr=id' -- "$program"
  refuses 1 "The key 'ptr' of 'say" leaks -x "$program" --alloc 'amounts ptr=n size=n' --free 'say ptr=s:string' -- "$program"
}

test_counts_by_stack() {
  same "$(in_fib '[.count, .stack[1].function]' fib --by 'n > 20' --max-stack 2)" '[986,"fib"] [986,"fib"] [1,"main"]'
}

test_each_period_has_its_own_table() {
  # The second call waits until the first table is out, and then for several empty periods.
  same "$(json '.count' trace -x "$FIB" 'fib n' --interval 0.2 --where 'n == 3' -- \
    sh -c '"$FIB" 3; until test -s events.json; do sleep 0.1; done; sleep 1.5; "$FIB" 3')" "1 1"
  same "$(jq -s '.[1].time - .[0].time > 1000000000' events.json)" true
}

test_a_full_table_is_said_and_counted() {
  [[ ${ENGINE:-} != tracefs ]] || skip "the run with BPF has it"
  same "$(json '[.cause, .count]' trace -x "$PROGRAMS/steps-O2" scaled --by number --top 1 -- "$PROGRAMS/steps-O2" many 131100)" '[null,1] ["full",28]'
  has "$(<messages)" full
}

test_a_sum_past_64_bits_is_exact_and_marked() {
  # 100 * (2^64 - 1) - 4950, and 100 * -2^63 + 4950.
  has "$(cprobe trace -x "$WIDE" large --hist up -- "$WIDE" sums)" "sum 1844674407370955156550 (exceeds 64 bits)"
  same "$(json .sum_exceeds_64_bits trace -x "$WIDE" large --hist down -- "$WIDE" sums)" true
  has "$(<events.json)" '"sum":-922337203685477575850,'
}

test_buckets_do_not_use_up_the_rows() {
  [[ ${ENGINE:-} != tracefs && ! -e /share/job ]] || skip "it is about the kernel's table, and takes 300,000 hits"
  cprobe trace --json -o events.json -x "$WIDE" sample --by id --hist n -- "$WIDE" 10000 30
  same "$(grep -c "\"count\":30,\"sum\":$((2 ** 30 - 1))," events.json) $(wc -l <events.json)" "10000 10000"
}

test_a_key_that_only_one_event_has() {
  same "$(json '[.key.id, .count]' trace -x "$WIDE" large sample --by id -- "$WIDE" sums)" '[null,100] [7,1]'
  has "$(<messages)" "'id' is unknown in large."
  refuses 1 "names 'di', which no event has" trace -x "$WIDE" large sample --by di -- "$WIDE" sums
}

test_a_summary_has_the_spread_of_durations() {
  same "$(json 'select(.function == "fib") | .min > 0 and .min <= .p50 and .p50 <= .p99 and .p99 <= .max and .max == .total' \
    calls --summary -- "$FIB" 8)" true
}

run_tests "$@"
