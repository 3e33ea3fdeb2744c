#!/usr/bin/env bash
# Recordings that --save stores and `report` reads, and the flight recorder, --last.
# shellcheck disable=SC2016 # the dollar signs are cprobe's, or another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
# On the host, each test replaces $CPROBE with a script that only root can use.
EXECUTABLE=$CPROBE
BANK=$CASES/saved/prog
DEPOSITS=(-x "$BANK" 'deposit%return amount parity balance=$retval')
AS_PRINTED='"\(.fields.amount) \(.fields.balance)"'

# save COMMAND ARGUMENT...: records to run.db, whose report must repeat the live output, in the file `live`.
# The program's own output is left in the file `output`.
save() {
  exits "${STATUS:-0}" "$1" --save run.db -o live "${@:2}" >output 2>messages || fail "$(<messages)"
  report_repeats live
}

# reported FILTER OPTION...: the report of run.db as JSON, through jq, on one line.
reported() { cprobe report run.db --json "${@:2}" | jq -cr "$1" | paste -sd ' '; }

# printed PROGRAM: the traced program's own output, through awk, on one line.
printed() { awk "$1" output | paste -sd ' '; }

test_a_trace_with_stacks_and_changed_memory() {
  save trace --engine bpf -g -x "$BANK" 'deposit%return amount *account owner=account->owner:string' -- "$BANK" 3
  same "$(reported '"\(.fields.amount) \(.changed.account[1].balance)"')" "$(printed 1)"
  same "$(reported '[.fields.owner, any(.stack[]; .function == "main")]' --where 'amount == 2')" '["Ann \"A\"",true]'
}

test_a_report_asks_new_questions_of_a_trace() {
  only_on_the_host
  save trace --json "${DEPOSITS[@]}" -- "$BANK" 6
  same "$(reported "$AS_PRINTED" --where 'balance > 5 && amount != 5')" "$(printed '$2 > 5 && $1 != 5')"
  same "$(reported '"\(.labels.parity) \(.sum)"' --by parity --hist balance --sort sum)" \
    "$(printed '{ sum[$1 % 2] += $2 } END { print "EVEN", sum[0], "ODD", sum[1] }')"
  same "$(reported .key.amount --by amount --hist balance --sort max --top 2)" "6 5"
  refuses 1 "'account' is not in the recording" report run.db --where 'account != 0'
  same "$(cprobe report run.db --format chrome | jq -r '.traceEvents[] | select(.ph == "i").args | "\(.amount) \(.balance)"')" "$(<output)"
  same "$(sqlite3 -separator ' ' run.db "select fields ->> 'amount', fields ->> 'balance' from events where comm = 'prog'")" "$(<output)"
}

test_a_table_for_each_interval() {
  save trace "${DEPOSITS[@]}" --by parity --hist amount --interval 0.1 -- \
    sh -c '"$0" 3; until grep -q ODD live; do sleep 0.1; done; "$0" 2' "$BANK"
  same "$(cprobe report run.db --json | jq -cs '[length > 2, (map(.sum) | add)]')" "[true,$(printed '{ sum += $1 } END { print sum }')]"
  same "$(reported "$AS_PRINTED" --events)" "$(printed 1)"
}

test_calls() {
  only_on_the_host
  save calls -- "$BANK" 3
  same "$(reported 'select(.event == "return" and .function == "deposit") | "\(.fields.amount) \(.value)"')" "$(printed 1)"
  same "$(reported 'select(.function == "deposit") | .calls' --summary)" "$(wc -l <output)"
  same "$(reported .function --depth 1)" "main main"
  # On a busy machine any call can be slow, so the recorded times decide which ones are expected.
  slow=$(reported 'select(.event == "return" and .duration - .overhead >= 20000000) | .function')
  has "$slow" rest
  same "$(reported 'select(.event == "return") | .function' --min-time 20ms)" "$slow"
  save calls --json --depth 1 -- "$BANK" 3
  same "$(reported 'select(.function == "deposit") | .value // empty' --events)" "$(printed '{ print $2 }')"
}

test_lines() {
  save lines -x "$BANK" deposit -- "$BANK" 3
  same "$(reported 'select(.event == "line") | .fields.balance // empty')" "$(printed '{ print $2 }')"
  same "$(reported 'select(.text // "" | contains("return balance")) | .count' --summary)" "$(wc -l <output)"
  cprobe report run.db --format chrome | jq -e 'any(.traceEvents[]; .name == "deposit")'
  save lines --json -x "$BANK" deposit -- "$BANK" 3
  same "$(reported '.value // empty' --where 'amount == 2')" "$(printed '$1 == 2 { print $2 }')"
}

test_leaks() {
  only_on_the_host
  save leaks -- "$BANK" 0
  has "$(<live)" "4321 bytes in 1 object never freed"
  save leaks --json -- "$BANK" 0
  has "$(<live)" keep_receipt
  # Emulation makes Go's tools too slow.
  [[ $KERNEL == host ]] || return 0
  cprobe report run.db --format pprof -o profile
  same "$(go tool pprof -top -unit=B profile | awk '$NF == "keep_receipt" { print $1 }')" 4321B
}

test_a_recording_is_private_and_needs_neither_root_nor_the_program() {
  only_on_the_host
  cp "$BANK" prog
  (umask 0 && save trace -g -x ./prog 'deposit amount' -- ./prog 2)
  same "$(stat -c %a run.db)" 600
  rm prog
  chmod 755 .
  chown nobody run.db
  cp "$EXECUTABLE" cprobe
  setpriv --reuid=nobody --regid=nogroup --clear-groups ./cprobe report run.db | diff live -
}

test_a_run_that_fails_to_start_keeps_the_old_file() {
  only_on_the_host
  echo precious >run.db
  refuses 1 "Did you mean deposit" trace -x "$BANK" depsit --save run.db -- "$BANK" 1
  refuses 1 no-such-command trace "${DEPOSITS[@]}" --save run.db -- ./no-such-command
  same "$(<run.db)" precious
}

# A live run locks its file, so this reads a copy.
has_saved() { # file, events
  cp "$1" copy.db 2>/dev/null && [[ $(sqlite3 copy.db 'select count(time) from events' 2>/dev/null || true) == "$2" ]]
}

test_a_killed_run_leaves_what_it_had_saved() {
  only_on_the_host
  "$CPROBE" trace ${ENGINE:+--engine "$ENGINE"} "${DEPOSITS[@]}" --save run.db -- \
    sh -c 'touch running; "$0" 3; while test -e running; do sleep 0.1; done' "$BANK" >output &
  eventually has_saved run.db 3
  kill -KILL $!
  ends_with 137 wait $!
  rm running
  eventually is_as_found
  same "$(reported "if .fields then $AS_PRINTED else .event end" 2>messages)" "$(printed 1) incomplete"
  has "$(<messages)" "the recording is incomplete"
  same "$(sqlite3 run.db 'select event from events' | tail -n 1)" incomplete
  cprobe report run.db --format pprof -o profile
  has "$(zcat profile | tr -d '\0')" "The recording is incomplete."
}

test_a_full_disk_leaves_what_was_saved_before() {
  only_on_the_host
  mkdir small
  mount -t tmpfs -o size=512K none small
  exits 1 trace "${DEPOSITS[@]}" --save small/run.db -- \
    sh -c '"$0" 3; until test -e full; do sleep 0.1; done; "$0" 300 >/dev/null' "$BANK" >output 2>messages &
  eventually has_saved small/run.db 3 || note_failure "nothing was saved"
  cat /dev/zero >small/filler 2>/dev/null || true
  touch full
  wait $! || true
  cp small/run.db* . || true
  umount -l small
  has "$(<messages)" "Cannot write small/run.db: No space left on device"
  events=$(reported "if .fields then $AS_PRINTED else .event end" 2>messages)
  [[ $events == "$(printed 1) "*incomplete ]] || fail "$events"
  has "$(<messages)" "the recording is incomplete"
}

test_the_events_view_and_pprof_say_what_is_missing() {
  only_on_the_host
  save trace --json -x "$BANK" 'deposit amount' --buffer-size 4 --last 2 -- "$UNREAD" "$BANK" 3000
  same "$(sqlite3 run.db "select sum(coalesce(fields ->> 'count', 1)) from events")" "$(wc -l <output)"
  lost=$(sqlite3 run.db "select sum(fields ->> 'count') from events where event = 'lost' and fields ->> 'cause' = 'overflow'")
  same "$(sqlite3 run.db "select count(*) from events where event = 'incomplete'")" 0
  cprobe report run.db --format pprof -o profile
  [[ $KERNEL != host ]] || same "$(go tool pprof -comments profile | head -n 1)" "Events lost: $lost"
}

test_the_output_cannot_be_the_recording_or_its_journal() {
  only_on_the_host
  mkdir files
  for output in run.db run.db-journal run.db-wal; do
    refuses 2 "the output would overwrite" trace "${DEPOSITS[@]}" --save files/run.db -o "./files/$output" -- "$BANK" 1
  done
  same "$(ls -A files)" ""
  echo precious >run.db
  refuses 2 "the output would overwrite" trace "${DEPOSITS[@]}" --save run.db -o run.db -- "$BANK" 1
  same "$(<run.db)" precious
}

test_the_flight_recorder_shows_the_way_to_a_crash() {
  ulimit -c 0
  STATUS=139 save calls --last 8 -- "$BANK" 200 crash
  has "$(<messages)" "was killed by SIGSEGV"
  has "$(cprobe report run.db 2>&1 >/dev/null)" "was killed by SIGSEGV"
  same "$(reported 'select(.event == "call") | .function')" "main deposit deposit deposit deposit keep_receipt rest close_account audit"
  same "$(reported 'select(.event == "return" and .function == "deposit") | "\(.fields.amount) \(.value)"')" "$(printed 'NR > 196')"
  has "$(<live)" "audit(account=0x0)"
}

test_lines_keeps_a_call_that_is_reentered_on_a_higher_signal_stack() {
  program=$CASES/saved/reentered
  same "$(json 'select(.event != "line") | .value // .event' lines -x "$program" work -- "$program")" "call call $(printed 1)"
}

run_tests "$@"
