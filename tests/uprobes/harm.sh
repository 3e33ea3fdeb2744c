#!/usr/bin/env bash
# Files that change during a run, and readers that stop reading.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILDS=$CASES/rewritten

test_other_files_keep_their_probes() {
  cp "$BUILDS/first" v
  same "$(json .event trace -x ./v step -x "$FIB" fib -- sh -c "cp $BUILDS/second v; ./v; $FIB 1")" probe_fib:fib
}

test_a_file_that_is_open_for_writing_draws_a_warning() {
  cp "$BUILDS/first" v
  has "$(cprobe trace -x ./v step -- true 2>&1 3>>v)" "is open for writing"
}

test_a_file_that_shrinks_during_a_run() {
  for victim in stripped stripped.debug; do
    cp "$BUILDS"/stripped{,.debug} .
    # Events are shown a moment after they happen, and by then the file is empty.
    same "$(json '[.stack[:2][].function]' trace -g -x ./stripped step -- sh -c \
      "./stripped; : >$victim")" '["step","main"]'
  done
}

has_no_probes() { [[ -z $(own_probes) ]]; }

test_probes_come_off_while_the_output_is_stuck() {
  start_flow "$FLOW"
  target=$!
  set -m
  stalled trace -x "$FLOW" leaf -p $target --duration 3
  PATIENCE=20 eventually has_no_probes
  let_go
  stalled trace -x "$FLOW" leaf -p $target
  kill -INT "$tracer"
  PATIENCE=20 eventually has_no_probes
  let_go
}

run_tests "$@"
