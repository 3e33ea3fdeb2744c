#!/usr/bin/env bash
# What makes a recording cheap must not show in it.
# shellcheck disable=SC2016 # the dollar signs are cprobe's, or another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
LANDING=$CASES/landing/prog

start_of() { nm "$LANDING" | awk -v name="$1" '$3 == name { print "0x" $1 }'; }

# placed SPEC: how far into saves() a recording puts its probe. Other runs' probes have other groups.
placed() {
  cprobe trace -x "$LANDING" "$@" -- sh -c 'grep ":cprobe_run_${PPID}_" "$0"' $T/uprobe_events >defined
  echo $(($(grep -om 1 'prog:0x[0-9a-f]*' defined | cut -d: -f2) - $(start_of saves)))
}

test_only_a_recordings_own_choice_of_address_moves() {
  has "$(objdump -d "$LANDING" | grep -A 2 '<saves>:' | paste -s)" push
  same "$(placed 'saves n') $(placed saves%return --return-probes) $(placed saves+0)" "4 4 0"
  has "$(cprobe -x "$LANDING" -D saves)" "$(printf ':%#x' "$(start_of saves)")"
}

test_a_moved_probe_has_the_same_values_and_stack() {
  for stacks in fp dwarf; do
    json '[.fields.n, .stack]' trace --call-graph $stacks -x "$LANDING" 'moved=saves n' -- setarch -R "$LANDING" >moved
    has "$(<moved)" '[21,[{"function":"saves"'
    same "$(<moved)" "$(json '[.fields.n, .stack]' trace --call-graph $stacks -x "$LANDING" 'kept=saves+0 n' -- setarch -R "$LANDING")"
  done
  same "$(json '.fields | [.n, .got]' trace -x "$LANDING" 'saves%return n got=$retval' -- "$LANDING")" '[21,42]'
}

test_a_probe_is_not_moved_past_a_crash() {
  same "$(STATUS=139 json .event trace -x "$LANDING" is_set -- "$LANDING" crash)" "probe_prog:is_set killed"
}

test_a_probe_is_not_moved_to_where_another_function_joins() {
  same "$(json .event trace -x "$LANDING" joined -- "$LANDING")" probe_prog:joined
}

test_very_many_calls_with_a_child() {
  cp "$CASES/thousand/prog" thousand
  same "$(json 'select(.event == "return" and (.function == "f599" or .function == "f600")) | .value' calls -- ./thousand)" "179700 180300"
  same "$(jq -s '[.[] | select(.event == "call")] | length' events.json)" 601
}

test_very_many_lines() {
  cp "$CASES/thousand/prog" thousand
  # The exits have probes of their own, beside the link that has the lines, and f0's comes first.
  json . lines -x ./thousand 'f[0-9]*' -- ./thousand >/dev/null
  same "$(jq -r .event events.json | sort | uniq -c | xargs)" "600 call 1200 line 600 return"
}

run_tests "$@"
