#!/usr/bin/env bash
# cprobe watch on programs, which print the writes that they make.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILT=$CASES/objects
PROGRAM=$BUILT/watched-O2
WRITES='"\(.stack[0].function) \(.stack[0].line) \(.old) \(.new)"'

needs_watchpoints() {
  [[ ${ENGINE:-} != tracefs ]] || skip "watch needs BPF"
  [[ $KERNEL != 5.10 ]] || skip "watch needs Linux 6.0"
}

# If a uprobe steps over an instruction that hits a watchpoint, QEMU raises a second trap inside the kernel's handler.
# It also reports a watchpoint that has been hit again with each later hit of another.
needs_a_real_cpu() { [[ $KERNEL == host ]] || skip "the emulator raises traps that a CPU does not"; }

# in_scene SCENE FILTER ARGUMENT...
in_scene() { json "$2" watch "${@:3}" -- "$PROGRAM" "$1"; }

# agrees SCENE ARGUMENT...: the writes that cprobe shows are those that the program printed.
agrees() {
  local shown
  shown=$(in_scene "$1" "$WRITES" "${@:2}")
  [[ -s output ]] || fail "the program printed nothing"
  same "$shown" "$(paste -sd ' ' output)"
  lacks "$(<messages)" Warning
}

test_a_global_is_watched_in_every_thread() {
  needs_watchpoints
  agrees plain conn.limit --save run.db
  same "$(jq -sc '[(map(.tid) | unique | length), (map([.event, .expression, .address]) | unique | length), .[0].event]' events.json)" '[2,1,"write"]'
  same "$(jq -r '.stack[1].function' events.json | head -n 2 | xargs)" "plain in_thread"
  report_repeats events.json
  same "$(cprobe report run.db --by '$function' | jq -sc 'group_by(.key) | map([.[0].key[], (map(.count) | add)])')" \
    '[["raise_limit",4],["reset_limit",1]]'
  same "$(cprobe report run.db --where '$new == 0' | jq .old)" 40
}

test_each_build_and_a_launcher() {
  needs_watchpoints
  only_on_the_host
  for PROGRAM in "$BUILT"/watched-{O0,clang}; do agrees plain conn.limit; done
  PROGRAM=$BUILT/watched-O2
  shown=$(json "$WRITES" watch -x "$PROGRAM" conn.limit -- sh -c 'for _ in $(seq 20); do "$0" plain; done' "$PROGRAM")
  same "$shown" "$(paste -sd ' ' output)"
}

test_a_running_process_and_a_pointer_that_it_has_set() {
  needs_watchpoints
  mkfifo input
  exec 4<>input
  "$PROGRAM" waiting <input >printed &
  program=$!
  eventually has_threads $program 2
  "$CPROBE" watch -v -p $program 'current_conn->limit' --json -o events.json 2>messages &
  eventually grep -q 'Recording with' messages
  echo >&4
  wait $program $!
  diff printed <(jq -r "$WRITES" events.json)
}

test_conditions_tables_and_text() {
  needs_watchpoints
  needs_a_real_cpu
  same "$(in_scene plain .new conn.limit --where '$new > threshold || $new < $old')" "40 0"
  same "$(in_scene plain '.fields[]' conn.limit --show conn.id)" "0 7 7 7 7"
  same "$(in_scene plain '"\(.key[]) \(.count)"' conn.limit --by '$function')" "raise_limit 4 reset_limit 1"
  same "$(in_scene plain .new conn.limit --inside reset_limit)" 0
  cprobe watch conn.mode --where '$new == DEAD' -o text -- "$PROGRAM" bits >/dev/null
  [[ $(head -n 1 text) == *": write conn.mode at 0x"*": "*BUSY*" -> "*DEAD* ]] || fail "$(<text)"
}

test_a_bitfield_shows_only_its_own_changes() {
  needs_watchpoints
  only_on_the_host
  agrees bits conn.flag
}

test_objects_are_watched_from_a_hit_until_another() {
  needs_watchpoints
  needs_a_real_cpu
  agrees in_turn '$retval->limit' --at 'conn_new%return' --until conn_free
}

test_objects_beyond_the_debug_registers_are_counted() {
  needs_watchpoints
  needs_a_real_cpu
  same "$(in_scene crowd .new '$retval->limit' --at 'conn_new%return')" "2 3 4 5"
  has "$(<messages)" "3 objects were not watched, because the 4 debug registers were in use"
  same "$(in_scene crowd .new '$retval->limit' --at 'conn_new%return' --if 'id >= 5')" "7 8"
  lacks "$(<messages)" Warning
}

test_a_locals_watch_ends_with_its_call() {
  needs_watchpoints
  needs_a_real_cpu
  for PROGRAM in "$BUILT"/watched-O{0,2}; do
    agrees locals own.limit --at "with_local:$(line_of "$BUILT/watched.c" with_local 'The local is ready')"
  done
}

test_a_blocks_local_draws_a_warning_in_optimized_code() {
  needs_watchpoints
  json . watch -x "$BUILT/blocks" 'early[0]' --at "blocks.c:$(grep -n 'is ready' "$BUILT/blocks.c" | cut -d: -f1)" -- "$BUILT/blocks" >/dev/null
  has "$(<messages)" "may reuse its place"
}

test_a_thread_is_held_even_on_the_cpu_that_cprobe_needs() {
  needs_watchpoints
  needs_a_real_cpu
  taskset -pc "$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)" $BASHPID >/dev/null
  agrees in_turn '$retval->limit' --at 'conn_new%return' --until conn_free
}

test_a_watch_from_a_functions_entry_sees_an_initializer() {
  needs_watchpoints
  needs_a_real_cpu
  echo 'int f(int d) { int local = d; if (d) local++; return local; } int main(void) { return f(5) - 6; }' >local.c
  gcc -g -o local local.c
  same "$(json .new watch -x ./local local --at f -- ./local)" "5 6"
}

# What the old pointer led to may have changed by the time of the trap.
test_a_string_is_shown_as_its_own_bytes() {
  needs_watchpoints
  needs_a_real_cpu
  printf '%s\n' '#include <string_view>' 'std::string_view name; int main() { name = "tea"; }' >name.cc
  g++ -g -std=c++17 -o name name.cc
  same "$(json '.new._M_len' watch name -- ./name | sed 's/.* //')" 3
}

test_one_store_to_two_registers_is_one_write() {
  needs_watchpoints
  needs_a_real_cpu
  same "$(in_scene wide '[.old[], .new[]]' pair)" "[0,0,1,2] [1,2,1,2] [1,2,1,3]"
}

test_the_kernel_writes_into_a_buffer() {
  needs_watchpoints
  in_scene wide . line.text >/dev/null
  jq -se '.[0].old == "" and .[-1].new == "from a pipe" and
    all(.stack | map(.function) | any(. == "wide") and any(. // "" | test("pipe_read")))' events.json
}

test_reads_are_shown_on_request() {
  needs_watchpoints
  only_on_the_host
  same "$(in_scene reads '"\(.event) \(.stack[0].function) \(.new)"' conn.limit --reads)" "access peek 10 write reads 4 access peek 4"
}

test_a_global_is_watched_before_any_constructor() {
  needs_watchpoints
  only_on_the_host
  same "$(in_scene library '"\(.stack[0].function) \(.new)"' started)" "before_the_program 1 library 2"
  same "$(in_scene library .new library_calls)" "100 101 102"
}

test_what_watch_refuses() {
  needs_watchpoints
  only_on_the_host
  refuses 1 "'large' has 64 bytes, and the 4 debug registers cover at most 32" watch large -- "$PROGRAM"
  refuses 1 "needs 5 debug registers" watch line.crooked -- "$PROGRAM"
  refuses 1 "say where with --at" watch -x "$PROGRAM" own -- "$PROGRAM"
  refuses 1 "not set when the command starts" watch 'current_conn->limit' -- "$PROGRAM"
  refuses 1 "for each thread" watch per_thread -- "$PROGRAM"
  refuses 1 "cannot be watched" watch -x "$PROGRAM" by --at raise_limit -- "$PROGRAM"
  refuses 1 "variable of one function" watch -x "$PROGRAM" 'c->limit' --at raise_limit --where 'by == 1' -- "$PROGRAM"
  refuses 1 "Only a write of 'cprobe watch'" trace -x "$PROGRAM" raise_limit --where '$new == 1' -- "$PROGRAM"
  in_scene plain . -x "$PROGRAM" 'c->limit' --at conn_free
  has "$(<messages)" "was never watched"
}

run_tests "$@"
