#!/usr/bin/env bash
# Which processes a recording covers, and what it says when one is killed.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/accounts/prog

is_running() { [[ /proc/$1/exe -ef $2 ]]; } # process, program

# serve ARGUMENT...: starts the program as $!, which ends once the file "stop" exists.
serve() {
  "$PROGRAM" "$@" >served &
  eventually is_running $! "$PROGRAM"
}

has_ids() { [[ $(matching -so 'id=[0-9]*' events | cut -d = -f 2 | sort -u | xargs) == "$1" ]]; }

# record_until IDS ARGUMENT...: records until just those ids have been seen, and then ends the servers.
record_until() {
  rm -f events
  cprobe "${@:2}" -o events 2>messages &
  local tracer=$!
  eventually has_ids "$1"
  touch stop
  wait "$tracer"
  has_ids "$1"
}

test_several_processes() {
  serve serve 1 && first=$!
  serve serve 2 && second=$!
  serve serve 3 && third=$!
  serve serve 4
  record_until '1 2 3' trace -x "$PROGRAM" 'work id' -p "$first" -p "$second,$third"
}

test_several_programs() {
  cp "$PROGRAM" other
  serve serve 1 && first=$!
  PROGRAM=$PWD/other serve serve 2 && second=$!
  cprobe trace -x "$PROGRAM" work -p "$first $second" --count 1 2>messages
  has "$(<messages)" "No probed file is mapped in process $second"
  record_until '1 2' calls work -p "$first,$second"
}

test_existing_children_get_a_hint_or_are_recorded() {
  serve prefork 10 && master=$!
  eventually grep -q forked served
  cprobe trace -x "$PROGRAM" 'work id' -p "$master" --duration 0.1 2>messages
  has "$(<messages)" "are not recorded: $(pgrep -P "$master"), "
  record_until '11 12' trace -x "$PROGRAM" 'work id' -p "$master" --children
  lacks "$(<messages)" children
}

test_a_child_that_outlives_the_recording_is_reported() {
  json . trace -x "$PROGRAM" crash -- "$PROGRAM" daemon 1 >/dev/null
  touch stop
  has "$(<messages)" "1 of its children was still running"
  json . trace -x "$PROGRAM" crash -- "$PROGRAM" fork 0 >/dev/null
  lacks "$(<messages)" "still running"
}

test_bad_lists_of_processes() {
  refuses 2 "-p takes" trace -x "$PROGRAM" work -p 1,x
  refuses 2 "-p takes" trace -x "$PROGRAM" work -p ,
  refuses 2 "--children needs -p" trace -x "$PROGRAM" work --children -- true
  refuses 1 "process 4999999" trace -x "$PROGRAM" work -p $$,4999999
}

test_a_command_that_crashes() {
  ulimit -c 0
  same "$(STATUS=$((128 + 11)) json 'select(.event == "killed") | .signal' calls crash -- "$PROGRAM" crash 11)" "SIG$(kill -l 11)"
  has "$(<messages)" "$(jq -s '.[0].pid' events.json) was killed by SIGSEGV"
  same "$(json 'select(.event == "killed")' calls crash -- "$PROGRAM" crash 0)" ''
  same "$(json 'select(.event == "killed")' calls work --count 1 -- "$PROGRAM" serve 1)" ''
}

test_a_running_process_that_is_killed() {
  ulimit -c 0
  for signal in 6 15; do
    rm -f stop
    # This shell waits for it at once, so its status is gone from /proc.
    serve serve 1 "$signal" && server=$!
    record_until 1 trace -x "$PROGRAM" 'work id' -p "$server"
    has "$(<messages)" "process $server was killed by SIG$(kill -l "$signal")"
  done
}

test_another_tracers_return_probe_adds_nothing() {
  serve serve 222
  cprobe trace --return-probes -x "$PROGRAM" 'work%return id=$retval' -p $! -o events 2>/dev/null &
  tracer=$!
  eventually has_ids 222
  same "$(json '[.key[], .count]' trace --return-probes -x "$PROGRAM" work%return --by '$retval' -- "$PROGRAM" work 111 5)" '[111,5]'
  touch stop
  wait "$tracer"
}

test_nothing_of_a_command_counts_before_its_exec() {
  same "$(json .event trace -x "$LIBC" execve execvp -- true)" ''
  same "$(json .count trace -x "$LIBC" execve --by '$pid' -- env /bin/true)" 1
}

test_new_threads_keep_their_probes_or_draw_a_warning() {
  hits=$(json .count trace -x "$PROGRAM" work --by id -- "$PROGRAM" branch 7)
  ((hits > 0))
  ((hits == $(wc -l <output))) || has "$(<messages)" "events may be missing"
}

test_a_setuid_program_that_a_launcher_runs_draws_a_warning() {
  install -o 1 -m 4755 "$PROGRAM" setuid
  chmod 755 .
  "$CPROBE" trace -x ./setuid work -- env ./setuid serve 1 2>messages &
  eventually grep -qs "runs setuid, which is setuid" messages
  touch stop
  wait $!
}

# The program has ended, and its shell has reaped it, before cprobe reads any record.
test_a_setuid_program_that_ends_at_once_draws_a_warning() {
  install -o 1 -m 4755 "$PROGRAM" setuid
  install "$PROGRAM" plain
  chmod 755 .
  json . trace -x ./setuid work -- "$UNREAD" sh -c './plain work 1 1; ./setuid work 1 1; true' >/dev/null
  same "$(grep -o 'runs .*, which is setuid' messages)" "runs setuid, which is setuid"
}

run_tests "$@"
