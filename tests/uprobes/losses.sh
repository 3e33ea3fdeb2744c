#!/usr/bin/env bash
# What is shown after events were lost is right, or marked unknown.
# shellcheck disable=SC2016 # $retval is cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/losses/prog
# On one CPU, everything goes through one buffer.
RUN=(taskset 1 "$PROGRAM")
LIBRARIES=("$CASES"/losses/lib{1,2}.so)

test_a_return_is_not_joined_to_an_entry_before_a_loss() {
  recording=(--buffer-size 16 -x "$PROGRAM" 'twice%return n r=$retval' visit -- "${RUN[@]}")
  same "$(json 'select(.fields.r) | [.fields[]]' trace --engine tracefs "${recording[@]}")" '[null,4] [3,6]'
  # What is joined in the kernel does not pass through the buffer.
  same "$(json 'select(.fields.r) | [.fields[]]' trace --engine bpf "${recording[@]}")" '[2,4] [3,6]'
}

test_a_filter_on_the_entry_does_not_match_across_a_loss() {
  same "$(json 'select(.fields.r) | [.fields[]]' trace --buffer-size 16 -x "$PROGRAM" --where 'n != 2' \
    'twice%return n r=$retval' visit -- "${RUN[@]}")" '[3,6]'
}

test_losses_of_a_return_spec_are_counted_in_events() {
  cprobe trace --json -o events.json --buffer-size 16 -x "$PROGRAM" 'twice%return n r=$retval' -- "${RUN[@]}" many
  jq -es 'any(.event == "lost")' events.json
  same "$(jq -s 'map(.count // 1) | add' events.json)" 1000
}

callers() { # what to flood
  json 'select(.fields.library > 0) | "\(.fields.library):\(.comm):\(.stack[1].function)"' trace --buffer-size 64 \
    --call-graph dwarf,512 -x "$PROGRAM" 'visit library' -- "${RUN[@]}" "$1" "${LIBRARIES[@]}"
}

test_a_flood_of_events_costs_no_names_or_mappings() {
  same "$(callers samples)" "1:old:from_1 2:new:from_2"
  has "$(<messages)" "events were lost"
}

test_lost_names_and_mappings_are_unknown_until_read_again() {
  same "$(callers notes)" "1:old:from_1 2:<...>:null 2:new:from_2"
  has "$(<messages)" "names and frames are unknown"
}

test_a_buffer_too_small_for_one_event_is_refused() {
  refuses 1 "cannot hold one event" trace -g --buffer-size 16 -x "$FIB" fib -- "$FIB" 1
}

run_tests "$@"
