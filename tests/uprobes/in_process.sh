#!/usr/bin/env bash
# What is particular to --engine in-process. Some other suites also run with it.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
is_arm64() { [[ $(uname -m) == aarch64 ]]; }
if is_arm64; then build=/arm64 SMALL=$PROGRAMS/for-arm64; else build='' SMALL=$PROGRAMS; fi
PATCHED=$CASES/patched$build/prog
DEMANDING=$CASES/demanding$build/prog
export PLUGIN=$CASES/patched$build/plugin.so

patched() {
  [[ ${ENGINE:-} != tracefs ]] || skip "it chooses its own engine"
  is_arm64 || grep -qw fsgsbase /proc/cpuinfo || skip "this CPU lacks the FSGSBASE instructions"
  ENGINE=in-process
}

# From here on, cprobe runs as nobody and chooses its engine itself. The programs are copied here.
without_root() {
  patched
  ENGINE=''
  cp "${UNWRAPPED_CPROBE:-$CPROBE}" unprivileged
  rm -f output messages
  cp "$PATCHED" "$PLUGIN" "$SMALL/leak" "$SMALL/steps-O0" .
  PLUGIN=$PWD/plugin.so
  chmod 777 .
  printf '#!/bin/sh\nexec setpriv --reuid=65534 --regid=65534 --clear-groups %q "$@"\n' "$PWD/unprivileged" >as-nobody
  chmod +x as-nobody
  CPROBE=$PWD/as-nobody
  # A sanitizer's report goes to stderr, and changes the status.
  unset ASAN_OPTIONS UBSAN_OPTIONS
}

calls_by_thread() { jq -r 'select(.event == "call") | .tid' events.json | sort -n | uniq -c | awk '{ print $2, $1 }'; }
lost() { jq -s 'map(select(.event == "lost") | .count) | add // 0' events.json; }

test_floats_are_read() {
  patched
  same "$(json 'select(.event == "return") | [.fields[], .value]' calls step_pair step_scale -- "$PATCHED" floats)" \
    '[10,{"x":2.5,"n":10}] [1.5,0.25,2,2.375]'
  same "$(<output)" '2.375 2.5'
  same "$(json '[.fields[]]' trace -x "$PATCHED" 'step_scale%return x $retval' -- "$PATCHED" floats)" '[1.5,2.375]'
  # These are the bits of 2.375.
  has "$(cprobe trace -x "$PATCHED" 'step_scale%return $retval:x64' -- "$PATCHED" floats)" retval=0x4003000000000000
}

test_a_float_that_arrives_as_a_double_is_not_misread() {
  patched
  shown=$(json 'select(.event == "call") | .fields.x' calls step_old_style -- "$PATCHED" old_style)
  [[ $shown == @(null|1.5) ]] || fail "$shown"
}

test_a_thread_without_a_clock_has_its_hits_counted_as_lost() {
  patched
  json . trace -x "$PATCHED" step_count -- "$PATCHED" no_clock >/dev/null
  same "$(($(jq -s 'map(select(.fields)) | length' events.json) + $(lost)))" "$(<output)"
}

test_a_seccomp_filter_does_not_kill_the_next_program() {
  patched
  same "$(json .fields.n trace -x "$PATCHED" 'step_count n' -- "$PATCHED" filtered_exec)" 0
  without_root
  json . trace -x ./prog step_count -- ./prog filtered_exec >/dev/null
  same "$(<output)" 65534
  has "$(<messages)" 'It has a seccomp filter'
}

test_a_site_that_follows_a_pointer_gets_a_uprobe() {
  patched
  cprobe calls -v step_greet -o shown -- "$PATCHED" strings 2>messages
  has "$(<messages)" 'Sites: 1 patched, 1 with probes of the kernel,'
  has "$(<shown)" '"on the heap"'
}

test_each_task_has_its_own_hits() {
  patched
  json . calls step_count -x "$PATCHED" -- sh -c 'exec "$0" tasks' "$PATCHED" >/dev/null
  same "$(calls_by_thread)" "$(sort -n output)"
}

test_a_thread_with_its_parents_thread_pointer_is_not_taken_for_it() {
  patched
  json . trace -x "$PATCHED" step_count -- "$PATCHED" twin >/dev/null
  same "$(($(jq -s 'map(select(.fields)) | length' events.json) + $(lost)))" "$(<output)"
  same "$(jq -s 'map(select(.fields)) | group_by(.tid) | first | length' events.json)" 3
  ! is_arm64 || has "$(<messages)" '50 of the lost events were in threads that had no buffer'
}

test_threads_that_follow_each_other_lose_nothing() {
  patched
  same "$(json .count trace -x "$PATCHED" step_count --by '$pid' -- "$PATCHED" relay)" 300
}

test_a_static_program_that_signs_its_return_addresses() {
  without_root
  is_arm64 || skip "the program is for arm64"
  cp "$SMALL/signing-fib" .
  same "$(json 'select(.event == "call") | .function' calls main -- ./signing-fib 1)" main
}

test_the_cpu_is_right_or_unknown() {
  patched
  same "$(json '.cpu, .fields.on' trace -x "$PATCHED" 'step_count on=$cpu' -- "$PATCHED" last_cpu)" "$(<output) $(<output)"
  shown=$(json '.cpu, .fields.on' trace -x "$PATCHED" 'step_count on=$cpu' -- env GLIBC_TUNABLES=glibc.pthread.rseq=0 "$PATCHED" last_cpu)
  if is_arm64; then same "$shown" 'null null'; else same "$shown" "$(<output) $(<output)"; fi
}

# The function runs four times, and skips 5 of its instructions in all. Its exclusive sequence, literal load and udf stay.
test_each_kind_of_arm64_instruction_is_moved() {
  patched
  is_arm64 || skip "the program is for arm64"
  mapfile -t specs < <(seq -f 'step_moved+%g' 0 4 104 | grep -vE '[+](24|28|32|40|96)$'; printf 'doubled+%s\n' 0 4 12)
  json . trace -v -x "$PATCHED" "${specs[@]}" -- "$PATCHED" moved >/dev/null
  same "$(<output)" "$("$PATCHED" moved)"
  has "$(<messages)" "Sites: ${#specs[@]} patched, 0 with"
  same "$(wc -l <events.json)" $((4 * 22 - 5 + 8 * 3))
  without_root
  json . trace -x ./prog step_moved step_moved+40 -- ./prog moved >/dev/null
  same "$(wc -l <events.json)" 4
}

test_a_library_is_patched_each_time_that_it_is_loaded() {
  patched
  same "$(json '.fields[]' trace -v -x "$PLUGIN" 'step_in_plugin%return $retval' -- "$PATCHED" plugin)" "$(xargs <output)"
  has "$(<messages)" 'Sites: 1 patched, 0 with'
  same "$(json .fields.n trace -x "$PLUGIN" 'step_in_plugin n' -- "$PATCHED" plugin)" '1 2'
  same "$(json .count trace -x "$PLUGIN" step_in_plugin --by '$pid' -- "$PATCHED" reloads)" 200
}

test_signals_in_the_stub_lose_nothing() {
  patched
  cprobe trace -x "$PATCHED" step_count step_in_handler --by '$function' --json -o events.json -- "$PATCHED" signals >output
  same "$(jq -r .count events.json | xargs)" "$(<output)"
}

test_a_fault_is_seen_at_its_own_address() {
  patched
  same "$(json '.fields[]' trace -x "$PATCHED" 'step_load%return $retval' step_load -- "$PATCHED" fault)" 1000
  same "$(<output)" "$("$PATCHED" fault)"
}

test_an_ignored_signal_interrupts_no_call() {
  patched
  same "$(json '.fields.n' trace -x "$PATCHED" 'step_count n' -- "$PATCHED" ignored_signal)" 0
}

test_a_slow_reader_loses_nothing() {
  patched
  cprobe trace -x "$PATCHED" step_count --buffer-size 4 --by '$pid' --json -o events.json -- "$PATCHED" many >output
  same "$(jq -r .count events.json)" "$(<output)"
}

test_losses_are_exact_while_cprobe_is_stopped() {
  patched
  json . trace -x "$PATCHED" 'step_count n' --buffer-size 64 -- "$UNREAD" "$PATCHED" many >/dev/null
  (($(lost) > 0))
  same "$(($(jq -s 'map(select(.fields)) | length' events.json) + $(lost)))" "$(<output)"
}

# goes_on_without NAME: the command ends as it would untraced, after that process has been killed.
goes_on_without() {
  mkfifo input
  "$CPROBE" calls --engine in-process -o shown -- "$PATCHED" floats wait many tasks <input >output 2>messages &
  exec 4>input
  eventually grep -q waits output
  if [[ $1 == cprobe ]]; then kill -KILL $!; else kill -KILL "$(pgrep -x -P $! "$1")"; fi
  command=$(awk '/waits/ { print $1 }' output)
  eventually grep -q '^TracerPid:.0$' "/proc/$command/status"
  exec 4>&-
  eventually grep -q "^$command 9$" output
  has "$(<output)" 300000
}

test_the_command_outlives_cprobe() {
  patched
  goes_on_without cprobe
  ends_with 137 wait $!
  eventually is_as_found
}

test_the_command_outlives_the_supervisor() {
  patched
  goes_on_without probe-patcher
  wait $!
  has "$(<messages)" 'probe-patcher has ended'
}

test_what_cannot_be_patched_is_refused() {
  patched
  refuses 1 'records only a command' calls --engine in-process -p $$
  refuses 1 '--inside needs the BPF engine' calls --engine in-process --inside main -- "$PATCHED"
  refuses 1 'for --max-overhead' calls --engine in-process --max-overhead 10 -- "$PATCHED"
}

test_calls_needs_no_root() {
  without_root
  json . calls step_count -- ./prog tasks >/dev/null
  same "$(calls_by_thread)" "$(sort -n output)"
  cprobe calls step_greet -- ./prog strings >shown 2>messages
  has "$(<shown)" '"constant"'
  lacks "$(<shown)" 'on the heap'
  has "$(<messages)" 'That needs root.'
}

test_lines_and_leaks_need_no_root() {
  patched
  ENGINE=bpf
  leaks=('[.bytes, .count, [.stack[]?.function]]' leaks -- ./leak)
  lines=('[.line, .count]' lines -x ./steps-O0 main --summary -- ./steps-O0)
  cp "$SMALL/leak" "$SMALL/steps-O0" .
  expected_leaks=$(json "${leaks[@]}") expected_lines=$(json "${lines[@]}")
  without_root
  same "$(json "${leaks[@]}")" "$expected_leaks"
  same "$(json "${lines[@]}")" "$expected_lines"
}

test_a_line_with_no_room_for_a_jump_needs_no_root() {
  patched
  ! is_arm64 || skip "every instruction has room there"
  cp "$CASES/patched/small-gcc" .
  lines=('[.event, .line, .fields, .value]' lines -x ./small-gcc '[ac]*t_[el]*' -- ./small-gcc)
  expected=$(ENGINE=bpf json "${lines[@]}")
  has "$expected" '"count":3'
  without_root
  same "$(json "${lines[@]}")" "$expected"
  same "$(<output)" "$(./small-gcc)"
}

test_a_function_that_begins_with_an_atomic_operation() {
  patched
  ! is_arm64 || skip "the program is built for x86-64"
  for ENGINE in in-process bpf; do
    same "$(json 'select(.event == "call") | .fields.unused' calls add_atomically -- "$CASES/patched/small-gcc")" "41 42"
  done
}

test_floats_of_code_that_clang_has_optimized() {
  patched
  ! is_arm64 || skip "the program is built for x86-64"
  same "$(json 'select(.event == "call") | [.fields[]]' calls scale -- "$CASES/patched/small-clang")" '[2,1.5,0.25]'
}

test_a_run_that_needs_root_says_what_does_not() {
  without_root
  refuses 1 "trace -x" trace main -- ./prog floats
}

test_posix_memalign_is_read_from_the_stack_without_root() {
  without_root
  cp "$SMALL/aligned" .
  same "$(json '[.bytes, .unsure]' leaks -- ./aligned)" '[500,false]'
  same "$(json 'select(.bytes) | [.bytes, .unsure]' leaks -- ./aligned global)" '[500,true]'
}

test_a_setuid_program_keeps_its_privileges() {
  without_root
  mkdir own
  mount -t tmpfs -o mode=755 none own
  install -m 4755 prog own/setuid
  cprobe calls -x ./prog step_count -o shown -- sh -c './prog user; own/setuid user' >output 2>messages
  umount own
  same "$(xargs <output)" '65534 0'
  has "$(<messages)" 'setuid'
}

test_a_demanding_program_has_the_calls_that_bpf_sees() {
  patched
  calls=('[.event, .function, .depth]' calls 'step_*' -x "$DEMANDING" -- "$DEMANDING" coroutines exceptions threads jumps signal_stack backtraces)
  same "$(STATUS=3 json "${calls[@]}")" "$(ENGINE=bpf STATUS=3 json "${calls[@]}")"
}

test_a_demanding_program_is_unharmed_without_root() {
  without_root
  cp "$DEMANDING" demanding
  scenes=(./demanding coroutines exceptions threads jumps signal_stack backtraces sandbox processes)
  "${scenes[@]}" >expected 2>&1 || status=$?
  for recording in calls leaks; do
    exits "${status:-0}" "$recording" -q -o "$recording" -- "${scenes[@]}" >printed 2>&1
    diff expected printed
    test -s "$recording"
  done
}

test_the_leak_sanitizer_can_attach() {
  patched
  ! is_arm64 || skip "no program is built with the sanitizer for arm64"
  program=$PROGRAMS/prologues/gcc-O0-asan
  same "$(json '.event' calls main -- "$program")" 'call return'
  same "$(<output)" "$("$program")"
}

run_tests "$@"
