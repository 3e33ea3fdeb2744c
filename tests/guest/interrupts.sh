#!/usr/bin/env bash
# A signal ends each phase of a run, and a slow start says what it is doing.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
# Some 150 functions. A link has no such register, so each of them takes a kprobe.
MANY='__x64_sys_[fgs]* %sp'
WITNESS=$T/instances/witness

has_ended() { [[ ! -e /proc/$1 ]]; }
waits_to_write() { grep -q pipe_write "/proc/$1/wchan"; }

test_a_signal_stops_the_arming_of_kprobes() {
  mkdir $WITNESS
  echo 'p:witness/arming enable_kprobe' >>$T/kprobe_events
  echo 1 >$WITNESS/events/witness/arming/enable
  "$CPROBE" trace --btf --engine "${ENGINE:-bpf}" "$MANY" -- touch started 2>messages &
  tracer=$!
  eventually grep -q cprobe_run $T/kprobe_events
  # The janitor does the slow part. While it is stopped, a cprobe that waited for it would never end.
  kill -STOP $tracer
  janitor=$(pgrep -P $tracer probe-janitor)
  kill -STOP "$janitor"
  kill -CONT $tracer
  read -r -t 90 _ <$WITNESS/trace_pipe
  kill -TERM $tracer
  echo signalled >$WITNESS/trace_marker
  ended=yes
  eventually has_ended $tracer || ended=no
  kill -CONT "$janitor" || true
  armed_later=$(sed -n '/signalled/,$p' $WITNESS/trace | matching -c ' arming: ')
  echo 0 >$WITNESS/events/witness/arming/enable
  rmdir $WITNESS
  echo '-:witness/arming' >>$T/kprobe_events
  ((armed_later <= 32)) || fail "$armed_later kprobes were armed after the signal"
  same $ended yes
  ends_with 1 wait $tracer
  has "$(<messages)" "Interrupted before the recording began."
  has "$(<messages)" "probe-janitor is removing the rest"
  [[ ! -e started ]]
  eventually is_as_found
}

test_an_interrupted_add_is_undone() {
  "$CPROBE" --btf --max-probes 1000 '__x64_sys_*' 2>messages &
  eventually grep -q __x64_sys_ $T/kprobe_events
  kill -HUP $!
  ends_with 1 wait $!
  has "$(<messages)" "Interrupted; nothing was added."
  eventually is_as_found
}

test_a_signal_ends_a_report_that_nobody_reads() {
  mkfifo pipe
  exec 4<>pipe
  head -c 65536 /dev/zero >pipe
  # The first recording has ended with its command when the signal comes. The signal ends the second.
  "$CPROBE" trace -x "$FIB" fib --by n -o pipe -- "$FIB" 2 >/dev/null 4<&- &
  eventually has_ended_with_its_command $!
  ends_by_term $!
  "$CPROBE" trace -x "$FIB" fib --by n -o pipe -- sh -c "$FIB 2; touch started; exec sleep 300" >/dev/null 4<&- &
  eventually test -e started
  ends_by_term $!
}

has_ended_with_its_command() { waits_to_write "$1" && [[ -z $(<$T/uprobe_events) ]]; }

ends_by_term() { # process
  kill -TERM "$1"
  PATIENCE=30 eventually has_ended "$1" || kill -KILL "$1"
  ends_with 143 wait "$1"
  eventually is_as_found
}

# Every start takes the lock on the journals' folder, so holding that makes it slow.
test_a_slow_start_shows_progress_only_on_a_terminal() {
  [[ -d /run/cprobe ]] || mkdir -m 700 /run/cprobe
  exec 5</run/cprobe
  flock 5
  "$CPROBE" trace -x "$FIB" fib -- "$FIB" 1 >/dev/null 2>messages 5<&- &
  unwatched=$!
  script -qefc "$CPROBE trace -x $FIB fib -- $FIB 1" /dev/null >screen 5<&- &
  PATIENCE=30 eventually grep -q 'planning probes... ([2-9] s)' screen || flock -u 5
  lacks "$(<screen)" armed
  flock -u 5
  wait $! $unwatched
  has "$(<screen)" $'\r\033[KThe probes are armed.'
  has "$(<screen)" probe_fib:fib
  same "$(<messages)" ""
}

run_tests "$@"
