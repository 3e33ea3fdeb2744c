#!/usr/bin/env bash
# cprobe leaks on reference counts, and on a server that does not exit.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
THINGS=$CASES/references/things
SERVER=$CASES/references/server
COUNTED=(-x "$THINGS" --get 'thing_get ptr=t' --put 'thing_put ptr=t')
BALANCE='"\(.key) \(.balance)"'

test_references_of_a_program() {
  same "$(json "$BALANCE" leaks "${COUNTED[@]}" --save run.db -- "$THINGS")" "$(paste -sd ' ' output)"
  report_repeats events.json
  same "$(jq -c '[.gets, .puts | map("\(.count) \(.stack[1].function)")]' events.json | paste -sd ' ')" \
    '[["1 forget","1 forget","1 use"],["1 use"]] [["1 count_from_zero"],["1 release","1 release_again"]]'
  same "$(jq -cs 'map(.unsure)' events.json)" '[false,false]'
}

test_references_between_an_allocation_and_a_free() {
  only_on_the_host
  balances=$(json "$BALANCE" leaks --engine bpf "${COUNTED[@]}" --get 'thing_try_get%return ptr=($retval ? t : 0)' \
    --alloc 'thing_new%return ptr=$retval' --free 'thing_free ptr=t' -- "$THINGS" new)
  same "$balances" "$(paste -sd ' ' output)"
  same "$(jq -r '"\(.ending) \(.gets[1].stack | map(select(.function != "thing_get" and .function != "thing_try_get"))[0].function)"' events.json | paste -sd ' ')" \
    "freed forget null borrow"
}

test_lost_references_make_the_report_unsure() {
  only_on_the_host
  json . leaks "${COUNTED[@]}" --buffer-size 64 -- "$UNREAD" "$THINGS" 2000 >/dev/null
  same "$(jq -rs '"\(.[0].key) \(map(.balance // .count) | add) \(.[0].unsure)"' events.json)" "$(<output) true"
  has "$(<messages)" "This report is unsure"
}

has_reported_leak() { grep -q "\"bytes\":$1," live; }

test_a_servers_leak_ranks_above_its_cache() {
  only_on_the_host
  mkfifo requests
  cprobe leaks --interval 0.1 --json --save run.db -o live -- "$SERVER" <requests >output &
  exec 3>requests
  # Each request waits for a report, so the leak grows in more periods than the cache has entries.
  for leaked in {24..120..24}; do
    printf x >&3
    eventually has_reported_leak "$leaked" 2>/dev/null
  done
  exec 3>&-
  wait $!
  report_repeats live
  same "$(jq -cs 'map(select(.bytes == 120 or .bytes == 400000))[-2:] | map([.stack[0].function, .bytes])' live)" \
    "[[\"leak\",$(tail -n 1 output)],[\"refresh_cache\",400000]]"
  same "$(cprobe report run.db --older-than 1h --json)" ""
}

run_tests "$@"
