#!/usr/bin/env bash
# slow and lines --times, with only BTF. The programs wait for 300 ms in known ways, and print what
# their own clocks and the scheduler's statistics say of each call. The arm64 guests run this too.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
SLOW=$CASES/slow
PROGRAM=$SLOW/c GO_BUILDS=(go-current go-old go-stripped)
[[ $KERNEL != *-arm64 ]] || PROGRAM=$SLOW/c-arm64 GO_BUILDS=(go-current-arm64 go-cgo-arm64)
DELAY=300000000

needs_waits() {
  [[ ${ENGINE:-bpf} == bpf ]] || skip "waits need the BPF engine"
  [[ $KERNEL != 5.10 ]] || skip "waits need Linux 6.0"
}

line_with() { grep -n "$1" "$SLOW/prog.${2:-c}" | cut -d : -f 1; }

# holds FILTER: the filter is true of all the events. $own has the lines that the program printed.
# A busy host makes a guest miss timer ticks, so `first` is the first row that has a stack.
holds() {
  local definitions='
    def total: map(select(.event == "total"))[0];
    def rows: map(select(.event == "time"));
    def first: rows | map(select(.stack != []))[0];
    def frames: [.stack[].function // "?"] | join(" ");
    def line_in($name): [.stack[] | select(.function == $name).line][0];
    def adds_up: total as $total | ($total | .running + .blocked + .runnable == .duration) and
      (rows as $rows | all("running", "blocked", "runnable";
        . as $state | ([$rows[] | select(.state == $state).duration] | add // 0) == $total[$state]));
    def agrees: total.duration | . >= ([$own[].least] | add) and . <= ([$own[].most] | add);'
  [[ $(jq -s --argjson own "[$(paste -sd , output)]" "$definitions $1" events.json) == true ]] ||
    fail "not true: $1"$'\n'"$(cat output messages && jq -c 'del(.. | .address?, .object?, .file?, .inlined?)' events.json | head -n 8)"
}

# one_call MODE...: records the program's one call, whose time must add up and agree with its own clock.
one_call() {
  needs_waits
  json . slow handle -- "$PROGRAM" "$@" >/dev/null
  holds 'total.calls == 1 and adds_up and agrees'
}

test_a_mutex_is_woken_by_its_holder() {
  one_call mutex
  holds "first | .state == \"blocked\" and .duration >= $DELAY and (frames | test(\"futex.* cache_get handle measure\"))"
  holds "first | any(.stack[]; .function == \"cache_get\" and .inlined) and line_in(\"cache_get\") == $(line_with '/\* locks')"
  holds "first.waker | .comm == \"compactor\" and .tid == \$own[0].helper and line_in(\"compact\") == $(line_with '/\* unlocks')"
}

test_a_sleep_is_woken_by_a_timer() {
  one_call sleep
  holds "first | .state == \"blocked\" and .duration > $DELAY / 2 and (frames | test(\"do_nanosleep .* nap handle\"))"
  holds 'first.waker | .kind == "timer" and .pid == null and (frames | endswith("hrtimer_run_queues"))'
}

test_a_spin_is_running() {
  one_call spin
  holds 'first | .state == "running" and .waker == null and (frames | test("spin handle"))'
  holds "total.running >= $DELAY * 0.9 and total.running <= \$own[0].most - total.runnable"
}

test_a_pipe_is_woken_by_its_writer() {
  one_call pipe
  holds "first | .state == \"blocked\" and .duration >= $DELAY and (frames | test(\"pipe_read .* consume handle\"))"
  holds 'first.waker | .comm == "writer" and .pid == $own[0].helper and (frames | test("pipe_write .* produce "))'
}

test_an_fsync_waits_for_its_device() {
  needs_waits
  modprobe null_blk nr_devices=1 gb=1 irqmode=2 completion_nsec=$DELAY
  one_call fsync /dev/nullb0
  holds "first | .state == \"blocked\" and .duration > $DELAY / 2 and (frames | test(\"blkdev_fsync .* flush handle\"))"
  holds 'first.waker | .pid == null and (frames | test("null_cmd_timer_expired"))'
  # The device completes its requests in an interrupt, in whatever task is running.
  json . slow -a null_cmd_timer_expired -- "$PROGRAM" fsync /dev/nullb0 >/dev/null
  holds 'adds_up and (total | .calls >= 1 and .blocked == 0 and .open == 0)'
  rmmod null_blk
}

test_two_tasks_compete_for_a_cpu() {
  one_call compete
  holds 'first | .state == "runnable" and (frames | test("spin handle")) and .behind.comm == "hog" and .behind.tid == $own[0].helper'
  holds 'total.runnable / $own[0].runnable | . > 0.7 and . < 1.1'
}

test_a_goroutine_waits_where_it_parks() {
  needs_waits
  for build in "${GO_BUILDS[@]}"; do
    json . slow main.handle -- "$SLOW/$build" channel mutex network sleep spin >/dev/null
    holds 'total.calls == 5 and adds_up and agrees'
    holds "def wait(\$name): [rows[] | select(.state == \"blocked\" and (frames | test(\$name + \".* main.handle\")))][0];
      all(wait(\"chanrecv\", \"Mutex\", \"netpollblock\", \"time.Sleep\"); .duration > $DELAY / 2) and
      (wait(\"chanrecv\").waker | frames | test(\"chansend.* main.produce\")) and
      (wait(\"Mutex\").waker | frames | test(\"main.compact\")) and
      wait(\"netpollblock\").waker.kind == \"poller\" and wait(\"time.Sleep\").waker.kind == \"timer\" and
      (\"$build\" == \"go-stripped\" or [wait(\"chanrecv\", \"Mutex\").waker.goroutine] == [\$own[0, 1].helper])"
    holds '[rows[] | select(.state == "running" and .stack != [])][0] | frames | test("main.spin main.handle")'
  done
}

test_a_waker_in_a_process_that_is_not_recorded() {
  needs_waits
  mkfifo pipe
  { eventually test -s pid && exec "$PROGRAM" write "$(<pid)"; } >pipe &
  json . slow -x "$PROGRAM" handle -- sh -c 'echo $$ >pid && exec "$0" read' "$PROGRAM" <pipe >/dev/null
  holds "first.waker | .comm == \"stranger\" and .pid == $! and (frames | test(\"produce main\"))"
}

# Of 403 outermost calls three are slow, and the first of those is recursive.
test_calls_are_chosen_and_grouped() {
  needs_waits
  json . slow handle --where '$retval < 0 && request->id < 100 && $duration > 100ms' --by 'request->kind:string' -- "$PROGRAM" mixed >/dev/null
  holds 'total.calls == 3 and adds_up and agrees'
  holds 'map(select(.event == "total" and .key) | [.key[], .calls]) | sort == [["sleep", 2], ["spin", 1]]'
  holds 'all(rows[]; .key[] as $kind | all(.stack[]; .function != if $kind == "sleep" then "spin" else "nap" end))'
  json . slow handle --count 201 -- "$PROGRAM" mixed >/dev/null
  holds "total | .calls == 201 and .blocked > $DELAY / 2 and .open == 0"
}

# The entry probe of such a function moves past the allocation, unless a value is on the stack.
test_functions_that_begin_by_allocating_a_frame() {
  needs_waits
  has "$(objdump -d --disassemble=nested "$SLOW/frames" | grep -A 1 endbr64)" sub
  json . slow nested --by depth --where '$retval == 7' -- "$SLOW/frames" >/dev/null
  holds 'map(select(.event == "total" and .key) | [.key[], .calls, .blocked > .key.depth * 45e6 + 45e6]) | sort == [[0, 1, true], [2, 1, true]]'
  json . slow wide --by last -- "$SLOW/frames" >/dev/null
  holds 'map(select(.event == "total" and .key) | [.key[], .calls, .blocked > 45e6]) | sort == [[0, 1, false], [41, 1, true]]'
}

test_a_saved_recording_and_the_formats() {
  needs_waits
  cprobe slow handle --save run.db -o printed -- "$PROGRAM" mixed >output
  report_repeats printed
  has "$(head -n 1 printed)" '403 calls, '
  has "$(grep -A 3 -m 1 ' blocked  ' printed)" 'woken by a timer'
  cprobe report run.db --where '$retval == -3' --json -o events.json 2>messages
  holds 'total.calls == 1 and adds_up and (total.duration | . >= $own[2].least and . <= $own[2].most)'
  duration=$(jq 'select(.event == "total").duration' events.json)
  same "$(cprobe report run.db --where '$retval == -3' --format folded | awk '{ sum += $NF } END { print sum }')" "$duration"
  has "$(cprobe report run.db --where '$retval == -3' --format folded | grep -m 1 '^blocked')" ';handle;nap;'
  has "$(cprobe report run.db --format pprof | gzip -d | tr -cd '[:print:]')" nanoseconds
  cprobe report run.db --where '$retval == -3' --format chrome -o events.json
  same "$(jq -r "[.traceEvents[] | select(.ph == \"B\" or .dur > $DELAY / 2000) | .name] | join(\" \")" events.json)" 'handle blocked'
  same "$(cprobe report run.db --by '$retval < 0' --json | jq -c 'select(.event == "total" and .key) | [.key[], .calls]' | sort | xargs)" '[0,400] [1,3]'
  refuses 1 "'request->id' is not in the recording" report run.db --by 'request->id'
}

is_stuck() { grep -qs 'pause\|do_sys_poll\|poll_schedule' /proc/"$1"/task/*/wchan; }

test_a_call_that_hangs_and_threads_that_never_run() {
  needs_waits
  mkfifo input
  "$PROGRAM" hang <>input &
  eventually grep -q pipe_read "/proc/$!/wchan"
  export -f is_stuck
  json . slow -p $! handle --where '$retval < 0' -- bash -c 'echo >input; until is_stuck "$0"; do sleep 0.1; done; sleep 0.3' $! >/dev/null
  holds "adds_up and (total | .calls == 1 and .open == 1 and .blocked >= $DELAY)"
  holds 'first | .state == "blocked" and .waker == null and (frames | test("pause handle run_stuck"))'
  holds 'total.duration as $age | map(select(.event == "open") | [.comm, .function, .duration]) == [["stuck", "handle", $age]]'
  json . slow -p $! --by '$comm' --duration 0.3 >/dev/null
  holds "adds_up and (total | .calls == 2 and .blocked == .duration and .blocked > $DELAY)"
  holds "map(select(.event == \"total\" and .key).duration) | max - min < $DELAY"
  holds 'any(rows[]; .key[] == "stuck" and (frames | test("pause"))) and any(rows[]; frames | test("pipe_read .*read"))'
}

test_a_call_that_is_unwound_ends_there() {
  needs_waits
  json . slow handle -- "$PROGRAM" escape >/dev/null
  holds 'adds_up and (total | .calls == 1 and .open == 0) and all(rows[]; .state != "blocked" or (frames | test(" handle ")))'
  # The caller then sleeps three times as long.
  json . lines -x "$PROGRAM" handle --times --depth 1 -- "$PROGRAM" escape >/dev/null
  holds "map(select(.event == \"line\").blocked) | add | . > $DELAY / 2 and . < 3 * $DELAY"
}

test_a_call_that_its_process_leaves_hanging() {
  needs_waits
  json . slow handle --where '$retval == 0' -- "$PROGRAM" abandon >/dev/null
  holds 'adds_up and (total | .calls == 1 and .open == 1) and (first.waker | .kind == "signal" and .comm == "c")'
  json . slow handle -- "$PROGRAM" exec >/dev/null
  holds 'total | .calls == 1 and .open == 0'
}

test_a_function_of_the_kernel() {
  needs_waits
  json . slow hrtimer_nanosleep --where "\$retval == 0 && \$duration > 100ms" -- "$PROGRAM" sleep >/dev/null
  holds "total.calls == 1 and adds_up and total.duration >= $DELAY and total.duration <= \$own[0].most"
  holds 'first | .state == "blocked" and .waker.kind == "timer" and (frames | test("hrtimer_nanosleep .* nap handle"))'
}

test_a_whole_command() {
  needs_waits
  json . slow --by '$comm' -- "$PROGRAM" pipe >/dev/null
  holds 'total.calls == 2 and adds_up and total.duration > $own[0].most'
  holds "any(rows[]; .duration >= $DELAY and .waker.pid == \$own[0].helper and (frames | test(\"consume handle\")))"
  holds "any(rows[]; .key[] == \"writer\" and .duration > $DELAY / 2 and .waker.kind == \"timer\")"
  json . slow -- "$SLOW/${GO_BUILDS[0]}" channel >/dev/null
  holds "adds_up and any(rows[]; .duration >= $DELAY and .waker.goroutine == \$own[0].helper and (frames | test(\"main.handle\")))"
  # The runtime's idle threads are left out, and the guest has two CPUs.
  holds "all(rows[]; .duration < $DELAY / 2 or (frames | test(\"runtime.sysmon|runtime.stopm\") | not))"
  holds 'total | .running < 3 * .max'
}

test_lost_events_cut_calls_short() {
  needs_waits
  json . slow -x "$PROGRAM" handle --buffer-size 32 --call-graph dwarf,4096 -- "$UNREAD" "$PROGRAM" mixed >/dev/null
  holds 'adds_up and any(.event == "lost") and (total | .open == 0 and .calls < 403)'
  has "$(<messages)" "events were lost"
}

test_a_delay_in_redis() {
  needs_waits
  [[ $KERNEL != *-arm64 ]] || skip "the arm64 guest has no redis"
  redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes >/dev/null &
  eventually redis-cli -s socket ping &>/dev/null
  json . slow -p $! --max-overhead off processCommand --where '$duration > 900ms' -- \
    sh -c '(redis-cli -s socket -r 200 get a; redis-cli -s socket debug sleep 1; redis-cli -s socket -r 200 get a) >/dev/null' >/dev/null
  holds 'total.calls == 1 and adds_up and (first | .state == "blocked" and (frames | test("nanosleep.* debugCommand call processCommand")))'
}

test_times_of_lines() {
  needs_waits
  sleeps=$(line_with '/\* sleeps \*/') spins=$(line_with '/\* spins')
  json . lines -x "$PROGRAM" stages --times --save run.db -- "$PROGRAM" stages 2 >/dev/null
  holds "map(select(.line == $sleeps)) | length == 2 and all(.blocked > $DELAY / 6 and .duration >= .blocked)"
  holds "map(select(.line == $spins)) | length == 2 and all(.duration > $DELAY / 8 and .blocked < .duration / 2)"
  holds '([.[] | select(.event == "line").duration] | add) <= map(select(.event == "return"))[0].duration'
  sums=$(jq -sc "map(select(.line == $sleeps)) | [length, (map(.duration) | add), (map(.blocked) | add)]" events.json)
  same "$(cprobe report run.db --summary --json | jq -c "select(.line == $sleeps) | [.count, .duration, .blocked]")" "$sums"
  [[ $(cprobe report run.db --events | grep -m 1 'sleeps') =~ ^\ *[0-9.]+\ +m?s\ +[0-9.]+\ +m?s\ .*prog.c:$sleeps ]]
}

test_time_on_the_opening_line() {
  needs_waits
  json . lines -x "$PROGRAM" naps_at_once --times --summary -- "$PROGRAM" abandon >/dev/null
  holds "map(select(.line == $(line_with '/\* opens')))[0] | .count == 1 and .blocked > $DELAY / 2"
}

# A call is printed after two seconds, and the line takes three.
test_a_line_that_outlasts_its_printing() {
  needs_waits
  json . lines -x "$PROGRAM" stages --times --summary -- "$PROGRAM" stages 0 >/dev/null
  holds "map(select(.line == $(line_with 'sleeps long')))[0] | .count == 1 and .blocked > 9 * $DELAY"
}

test_times_of_a_goroutines_lines() {
  needs_waits
  json . lines -x "$SLOW/${GO_BUILDS[0]}" main.handle --times -- "$SLOW/${GO_BUILDS[0]}" channel >/dev/null
  holds "map(select(.line == $(line_with '// receives' go)).blocked) | add | . >= $DELAY and . <= \$own[0].most"
}

test_what_slow_refuses() {
  refuses 2 "without a function, slow takes a command" slow
  refuses 2 "without a function, --by can use only" slow --by request -- "$PROGRAM" sleep
  refuses 2 "slow takes one function" slow handle "$PROGRAM"
  refuses 1 "slow needs the BPF engine" slow --engine tracefs handle -- "$PROGRAM" sleep
  refuses 1 "Did you mean handle" slow -x "$PROGRAM" handel -- "$PROGRAM" sleep
  refuses 1 "--by names 'requets'" slow handle --by requets -- "$PROGRAM" sleep
  [[ $KERNEL != 5.10 ]] || refuses 1 "slow needs Linux 6.0" slow handle -- "$PROGRAM" sleep
}

# Nearly all of these calls' time is in the probes' traps, where the registers point past the instruction.
test_a_sample_in_a_trap_makes_up_no_frame() {
  needs_waits
  cprobe slow -x "$CASES/patched/small-gcc" at_least_zero --format folded -o folded -- "$CASES/patched/small-gcc" often >output
  test -s folded
  lacks "$(<folded)" count_even
}

run_tests "$@"
