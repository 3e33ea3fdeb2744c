#!/usr/bin/env bash
# What a saved or shortened recording does not know, it must not make up.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/saved_types/prog

test_a_report_does_not_guess_a_type() {
  cprobe trace -x "$PROGRAM" 'look low=flags->low number' --save run.db -- "$PROGRAM" >printed
  read -r is_negative step _ <printed
  same "$is_negative" 1
  same "$(cprobe report run.db --by 'low - 1 < 0' --json | jq -c '.key[]')" null
  same "$(cprobe report run.db --by '(int)low - 1 < 0' --json | jq -c '.key[]')" "$is_negative"
  refuses 1 "'number' may be a pointer" report run.db --by '(long)(number + 1) - (long)number'
  same "$(cprobe report run.db --by '(long)((int *)number + 1) - (long)number' --json | jq -c '.key[]')" "$step"
}

test_a_calls_labels_and_a_tables_keys_are_shown() {
  cprobe calls look --save calls.db -- "$PROGRAM" >printed
  read -r _ _ name colour <printed
  same "$(cprobe report calls.db --format chrome | jq -r '.traceEvents[] | select(.ph == "B") | .args["$labels"].colour')" "$colour"
  cprobe trace -x "$PROGRAM" look --by name:string --save table.db -- "$PROGRAM" >printed
  has "$(cprobe report table.db --events)" "\"$name\""
}

test_a_dropped_calls_time_is_not_its_callers_own() {
  cprobe calls --last 1 --summary --json -o totals -- "$PROGRAM" >printed
  # slow() sleeps for 200 ms.
  same "$(jq 'select(.function == "main") | .total - .self >= 200000000' totals)" true
  same "$(jq 'select(.event == "skipped") | .count' totals)" 2
}

test_saving_replaces_no_program_and_no_running_recording() {
  cp "$PROGRAM" prog
  refuses 1 'would replace a program' calls --save prog -- ./prog
  cmp prog "$PROGRAM"
  "$CPROBE" trace -x "$PROGRAM" fast --save run.db -- sh -c "$PROGRAM; until test -e finished; do sleep 0.1; done" >printed &
  eventually test -e run.db-journal
  refuses 1 'another run is writing' calls --save run.db -- ./prog
  touch finished
  wait $!
  has "$(cprobe report run.db)" ':fast:'
}

run_tests "$@"
