#!/usr/bin/env bash
# Files that change during a run, and readers that stop reading.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILDS=$CASES/rewritten

overwrites() { # the arguments that name the probe
  cprobe trace -o shown "$@" -- sh -c "./v; cp $BUILDS/second v; ./v" >output 2>messages
  same "$(<output)" "$("$BUILDS/first" && "$BUILDS/second")"
  same "$(wc -l <shown)" 1
  has "$(<messages)" "$PWD/v was opened for writing, so its probes were taken off"
}

test_probes_come_off_before_a_program_is_overwritten() {
  cp "$BUILDS/first" v
  overwrites -x ./v 'step n'
  cp "$BUILDS/first" v
  cprobe -x ./v 'step n'
  overwrites -e probe_v:step
  cprobe -d step
}

has_no_tracer() { [[ $(<$T/current_tracer) == nop && $(echo $T/instances/*) == *'*' ]]; }

test_the_graph_tracer_comes_off_while_the_output_is_stuck() {
  while sleep 0.2; do :; done &
  set -m
  stalled graph do_nanosleep --depth 1 -p $!
  kill -INT "$tracer"
  PATIENCE=20 eventually has_no_tracer
  let_go
}

run_tests "$@"
