#!/usr/bin/env bash
# Stacks through generated code and between Go and C, and those that end early.
# shellcheck disable=SC2016 # the dollar signs are another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

GENERATED=$CASES/unwinding/generated
ENDINGS=$CASES/unwinding/endings

# first COUNT: a filter for the functions of so many frames.
first() { echo "[.stack[:$1][].function] | map(. // \"?\") | join(\",\")"; }

test_generated_code_is_named_by_its_perf_map() {
  only_on_the_host
  same "$(json "$(first 4)" trace -g -x "$GENERATED" helper -- "$GENERATED" 'script:made at run time')" \
    "helper,script:made at run time,enter,main"
  rm "$(<output)"
  lacks "$(<messages)" Warning
  same "$(json "$(first 4)" trace -g -x "$GENERATED" helper -- "$GENERATED" '')" "helper,?,enter,main"
  has "$(<messages)" "1 stacks have unnamed frames in generated code"
}

test_a_name_from_a_perf_map_stays_text() {
  only_on_the_host
  cprobe trace -g -o shown -x "$GENERATED" helper -- "$GENERATED" $'red\e[31m\xff' >output
  rm "$(<output)"
  has "$(<shown)" " red"
  lacks "$(<shown)" $'\e'
}

test_a_perf_map_is_sought_in_the_targets_namespaces() {
  mkfifo go
  exec 5<>go
  # unshare ignores SIGTERM, so timeout is there to end it if the test fails.
  timeout -k 1 600 unshare --kill-child -mpf \
    sh -c 'exec 6<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/6 inside wait anew' "$GENERATED" <go >path &
  eventually test -s path
  same "$(<path)" /tmp/perf-1.map
  cprobe trace -v -g --json -o events.json -x "$GENERATED" helper -p "$(pgrep -P "$(pgrep -P $!)")" 2>messages &
  eventually grep -q Recording messages
  echo >&5
  eventually test -s events.json
  echo >&5
  wait $!
  same "$(jq -r "$(first 4)" events.json | paste -sd ' ')" "helper,inside,enter,main helper,anew,enter,main"
}

test_code_without_tables_is_left_by_its_frame_pointer_or_reported() {
  only_on_the_host
  same "$(json "$(first 3)" trace -g -x "$ENDINGS" leaf -- "$ENDINGS" no-tables)" \
    "leaf,with_frame_pointer,main leaf,without_frame_pointer"
  has "$(<messages)" "Note: 1 stacks pass through code with no unwinding tables, such as $ENDINGS"
  has "$(<messages)" "Warning: 1 stacks end in code with neither unwinding tables nor a frame pointer"
}

test_a_page_of_the_stack_that_is_not_resident() {
  same "$(json "$(first 4)" trace --engine bpf -g -x "$ENDINGS" leaf -- "$ENDINGS" evicted) $(<messages)" \
    "leaf,evict,evicted,above_eviction leaf,evict,evicted,above_eviction "
  same "$(json "$(first 4)" trace --engine tracefs -g -x "$ENDINGS" leaf -- "$ENDINGS" evicted)" \
    "leaf,evict,evicted leaf,evict,evicted"
  has "$(<messages)" "2 stacks end at a page that the kernel could not copy"
}

test_a_stack_that_is_too_deep_is_reported() {
  same "$(json '.stack | length' trace -g -x "$ENDINGS" leaf -- "$ENDINGS" deep)" 127
  has "$(<messages)" "cut short at 127 frames"
  json . trace --call-graph fp --max-stack 300 -x "$ENDINGS-fp" leaf -- "$ENDINGS-fp" deep >/dev/null
  has "$(<messages)" perf_event_max_stack
}

test_a_whole_stack_draws_no_warning() {
  only_on_the_host
  same "$(json '[.stack[].function | select(. == "descend")] | length' trace --max-stack 300 -x "$ENDINGS" leaf -- "$ENDINGS" deep) $(<messages)" "201 "
  same "$(json "$(first 2)" trace -g -x "$ENDINGS" leaf -- "$ENDINGS" coroutine) $(<messages)" "leaf,probed "
}

test_a_stack_in_the_system_call_that_starts_a_thread() {
  only_on_the_host
  # A kernel event has its user stack at this address. Both the parent and the new thread come to it.
  offset=$(gdb -batch -ex 'disassemble clone3' "$LIBC" | awk -F '[+>]' 'seen { print $2; exit } /syscall/ { seen = 1 }')
  same "$(json '[.stack[].function | select(. == "main")] | length' trace -g -x "$LIBC" "clone3+$offset" -- "$ENDINGS" evicted |
    tr ' ' '\n' | sort | xargs) $(matching stacks messages)" "0 1 "
}

test_a_large_file_that_is_rewritten_is_named() {
  only_on_the_host
  cp "$ENDINGS" large
  truncate -s 65M large
  json . trace -g -x ./large leaf -- sh -c './large plain && touch -h -d yesterday large && ./large plain' >/dev/null
  has "$(matching rewritten messages)" "$PWD/large"
}

test_another_tools_return_probe_is_reported() {
  only_on_the_host
  cp "$ENDINGS" prog
  cprobe trace --return-probes -o outer -x ./prog probed%return -- \
    "$CPROBE" trace --engine "${ENGINE:-bpf}" -g --json -o events.json -x ./prog leaf -- ./prog plain 2>messages
  same "$(jq -r "$(first 3)" events.json)" leaf,probed
  has "$(<messages)" "1 stacks end at a return probe that another tool holds"
}

# The program's own functions, without what cgo and the runtime put between them.
OWN_FRAMES='[.stack[].function // "" | select(test("^(c_|main\\.(go|main$))"))] | join(",")'

test_stacks_cross_between_go_and_c() {
  for program in "$CASES"/cgo/{old-pie,current}; do
    same "$(json "$OWN_FRAMES" trace --engine bpf -g -x "$program" c_leaf main.goLeaf -- "$program") $(<messages)" \
      "main.goLeaf,main.goMiddle,c_outer,main.goOuter,main.main c_leaf,c_inner,main.goMiddle,c_outer,main.goOuter,main.main \
c_leaf,c_outer,main.goOuter,main.main main.goLeaf,main.goOnThread,c_thread "
  done
  same "$(json "$OWN_FRAMES" trace --engine tracefs -g -x "$program" c_outer -- "$program")" c_outer
  has "$(<messages)" "1 stacks end where Go changed stacks"
}

test_a_stack_crosses_out_of_a_go_library() {
  only_on_the_host
  same "$(json "($OWN_FRAMES) + \" \" + .stack[-1].function" trace --engine bpf -g -x "$CASES/cgo/libcrossing.so" c_inner -- "$CASES/cgo/host")" \
    "c_inner,main.goMiddle,c_outer _start"
}

test_a_leak_in_c_has_its_go_callers_without_debug_information() {
  only_on_the_host
  same "$(json "select(.bytes == 4321) | $OWN_FRAMES" leaks --engine bpf -- "$CASES/cgo/old-pie-stripped") $(<messages)" \
    "c_inner,main.goMiddle,c_outer,main.goOuter,main.main "
}

test_goroutines_of_a_go_program_whose_table_has_no_section() {
  only_on_the_host
  lacks "$(readelf -SW "$CASES/cgo/old-pie")" gopclntab
  json . calls main.work -- "$CASES/cgo/old-pie" >/dev/null
  same "$(jq -sc 'map(select(.event == "return")) | [(map(.goroutine) | unique | length), (map([.value, .ending]) | sort)]' events.json)" \
    '[3,[[1,"returned"],[2,"returned"],[3,"returned"]]]'
}

run_tests "$@"
