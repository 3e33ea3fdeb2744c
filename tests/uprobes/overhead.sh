#!/usr/bin/env bash
# The overhead limit. The process's own memory tells whether a probe is on.
# shellcheck disable=SC2016 # the dollar signs are cprobe's, or jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUSY=$CASES/busy

# The limit applies once probes take a fifth of a CPU, which a busy machine would not give it otherwise.
start_server() { # build
  cp "$BUSY/$1" server
  nice -n -3 ./server &
  server=$!
  eventually test "/proc/$server/exe" -ef server
}

# record COMMAND ARGUMENT...: in the background, as JSON.
record() {
  "$CPROBE" "$1" ${ENGINE:+--engine "$ENGINE"} -p "$server" --json -o events.json "${@:2}" 2>messages &
  tracer=$!
}

has_breakpoint() { # function
  local base place size
  base=$(sed '1!d; s/-.*//' "/proc/$server/maps")
  read -r place size _ < <(nm -S server | grep " $1\$")
  ! cmp -s <(dd if="/proc/$server/mem" bs=1 skip=$((0x$base + 0x$place)) count=$((0x$size)) status=none) \
    <(dd if=server bs=1 skip=$((0x$place)) count=$((0x$size)) status=none)
}

has_none() { ! has_breakpoint "$1"; }
since_throttling() { sed -n '/"event":"throttled"/,$p' events.json; }
is_throttled() { grep -qs '"event":"throttled"' events.json; }
goes_on_with() { (($(since_throttling | matching -c "$1") >= 10)); }
throttled() { matching '"event":"throttled"' events.json | jq -r .probe | sort | xargs; }

end_recording() {
  kill "$tracer"
  wait "$tracer"
}

test_the_costly_probe_comes_off_and_the_other_misses_nothing() {
  start_server prog
  record trace -x ./server 'hot n' 'rare turn' --where 'n < 0'
  eventually is_throttled
  eventually goes_on_with '"turn"'
  has_none hot
  has_breakpoint rare
  end_recording
  same "$(throttled)" probe_server:hot
  has "$(<messages)" "The costliest came off: probe_server:hot. "
  has "$(<messages)" "--max-overhead"
  jq -se '[.[].fields.turn // empty] | . == [range(.[0]; .[-1] + 1)]' events.json
}

test_hits_that_a_filter_drops_are_counted() {
  start_server prog
  record trace -x ./server 'hot n' --where 'n < 0'
  wait "$tracer"
  same "$(throttled)" probe_server:hot
  has "$(<messages)" "They all came off"
}

test_probes_that_shared_an_event_come_back() {
  for build in prog_20 prog_700; do
    rm -f events.json
    start_server $build
    record calls --buffer-size 64
    eventually is_throttled
    eventually goes_on_with '"function":"rare"'
    has_none hot
    end_recording
    # jumps_to_hot is rare, but is seen to return only where hot does.
    same "$(throttled)" "hot jumps_to_hot"
    same "$(since_throttling | jq -r '.ending // empty' | sort -u)" returned
    has "$(<events.json)" '"event":"paused"'
    has "$(<messages)" "The other probes were off for "
    kill "$server"
    ends_with 143 wait "$server"
  done
}

has_child() { pgrep -P "$server" >child; }

test_probes_come_back_in_a_child_too() {
  start_server prog_20
  kill -STOP "$server"
  record calls --buffer-size 64 -v
  eventually grep -q Recording messages
  kill -USR1 "$server"
  kill -CONT "$server"
  eventually has_child
  eventually is_throttled
  eventually goes_on_with "\"pid\":$(<child),"
  end_recording
}

test_results_that_depend_on_it_are_marked() {
  start_server prog
  record trace -x ./server hot rare --by '$pid'
  eventually is_throttled
  end_recording
  same "$(jq -c 'select(.count and .key) | [.event, .incomplete]' events.json | xargs -d '\n')" '["probe_server:hot",true] ["probe_server:rare",null]'
  cprobe calls --summary --buffer-size 64 -p "$server" hot >summary
  grep -q ' hot  (incomplete)$' summary
  has "$(cprobe leaks --buffer-size 256 -p "$server")" "This report is incomplete"
  same "$(json 'select(.text) | .incomplete' lines --summary --buffer-size 64 -p "$server" -x ./server hot)" true
}

test_it_does_not_wait_for_the_output() {
  start_server prog
  set -m
  stalled trace -x ./server hot -p "$server"
  eventually has_none hot
  let_go
}

test_a_command_has_no_limit_unless_given_one() {
  same "$(json '.count // .event' trace -x "$BUSY/prog" 'hot n' --where 'n == 0' --top 1 -- nice -n -3 "$BUSY/prog" 1000)" 1000
  grep -Eq '^Note: the probes cost about [0-9]+ ms of CPU time, ([5-9][0-9]|100)% of what their tasks used' cost
  same "$(json .probe trace --max-overhead 10 -x "$BUSY/prog" 'hot n' --where 'n < 0' -- nice -n -3 "$BUSY/prog" 200000)" probe_prog:hot
  lacks "$(cprobe trace -x "$FIB" fib -- "$FIB" 3 2>&1)" "probes cost"
}

test_the_limit_can_be_lifted() {
  start_server prog
  same "$(json '.event' trace --max-overhead off -p "$server" -x ./server hot --top 1 --duration 2)" probe_server:hot
  has "$(<cost)" "the probes cost about"
  for value in 0 101 -5 half ''; do refuses 2 "--max-overhead takes a percentage" trace --max-overhead "$value" -x ./server hot; done
}

run_tests "$@"
