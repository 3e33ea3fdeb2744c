#!/usr/bin/env bash
# cprobe calls, graph and stack-usage.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
# "f(1)" for a call; for its end "=2", or "=" with no value, or "!" if it did not return.
SEQUENCE='select(.function != "main") | if .event == "call" then "\(.function)(\([.fields[] | numbers] | join(",")))"
  elif .ending == "unwound" then "!" else "=\(.value // "")" end'
READ_DISK=(dd if=/dev/vda of=/dev/null bs=512 count=5 iflag=direct status=none)

test_the_tree_of_fib() {
  cprobe calls -o tree -- "$FIB" 2
  sed 's/.*| //; s/0x[0-9a-f]*/P/' tree | diff - <(
    printf '%s\n' 'main(argc=2, argv=P) {' '  fib(n=2) {' '    fib(n=1) = 1;' '    fib(n=0) = 0;' '  } = 1; /* fib */' '} = 0; /* main */'
  )
  same "$(json '.depth' calls --depth 2 -- "$FIB" 5)" "0 1 1 0"
  same "$(json '[.function, .calls]' calls --summary -- "$FIB" 10)" '["main",1] ["fib",177]'
  jq -es '.[1].total > 0 and .[1].total <= .[0].total and .[1].total == .[1].self' events.json
}

test_formats() {
  cprobe calls --format chrome -o chrome -- "$FIB" 2
  same "$(jq -r '[.traceEvents[].ph] | join("")' chrome)" MBBBEBEEE
  cprobe calls --format folded -o folded -- "$FIB" 2
  same "$(cut -d' ' -f1 folded | xargs)" "main main;fib main;fib;fib"
  same "$(json "$SEQUENCE" calls --min-time 150ms -- "$FLOW" nap)" "napper(200000) ="
}

test_control_flow() {
  for program in "$FLOW" "$FLOW-O0"; do
    sequence() { json "$SEQUENCE" calls "${@:2}" -- "$program" "$1"; }
    same "$(sequence tail 'tail_[oi]*' leaf | cut -d' ' -f1-7)" "tail_outer(0) tail_inner(1) leaf(2) =3 =3 =3 tail_outer(1)"
    same "$(sequence longjmp)" "jumper(2) jumper(1) jumper(0) ! ! ! leaf(9) =10"
    same "$(sequence throw)" "catcher(2) thrower(2) thrower(1) thrower(0) ! ! ! leaf(7) =8 =5"
    same "$(<output)" 5
    same "$(sequence signal)" "signalled(30) handler() leaf(20) =21 = leaf(30) =31 =6"
    same "$(sequence clone)" "cloned(3,2) =6 cloned(3,3) =9"
    has "$(<messages)" "inlined copies hide some or all calls of hidden"
    same "$(STATUS=3 sequence exit)" "quitter(2) quitter(1) quitter(0) ! ! !"
  done
}

test_templates_of_the_standard_library_need_a_pattern() {
  same "$(json "$SEQUENCE" calls -- "$FLOW-O0" vector)" "leaf(2) =3"
  same "$(json "$SEQUENCE" calls 'vector::size' -- "$FLOW-O0" vector)" "std::vector<int, std::allocator<int> >::size() =2"
}

test_deep_recursion_threads_and_forks() {
  same "$(json 'select(.event == "return" and .function == "deep") | .value + .depth' calls -- "$FLOW" deep | tr ' ' '\n' | uniq -c | xargs)" "1001 1001"
  same "$(<output)" 1000
  same "$(json 'select(.event == "call" and .function == "leaf") | .depth' calls -- "$FLOW" threads)" "1 1 1"
  same "$(jq -s 'map(.tid) | unique | length' events.json)" 4
  same "$(json 'select(.event == "return") | .value' calls leaf -- "$FLOW" fork)" "$(seq 20 | sed 's/^/101 /' | xargs)"
  same "$(json '.function' calls leaf -x "$FLOW" -- sh -c "$FLOW fork; $FLOW fork" | wc -w)" 160
}

test_a_library_a_running_process_and_a_gap() {
  same "$(json "$SEQUENCE" calls -x "$CASES/symver/libver.so" fetch -- "$CASES/symver/prog")" "fetch(41) =43 fetch(42) =44"
  "$FLOW" forever &
  same "$(json 'select(.event == "call") | .function' calls -p $! --count 3)" "leaf leaf leaf"
  has "$(cprobe calls --buffer-size 8 -- "$FIB" 16 2>&1)" "... gap: "
}

test_graph_of_a_disk_read_with_settings_put_back() {
  echo 3 >$T/max_graph_depth
  echo vfs_read >$T/set_graph_function
  echo 0 >$T/tracing_on
  preset=$(tracefs_state)
  calls=$(json 'select(.event == "call") | "\(.depth):\(.function)"' graph submit_bio_noacct --depth 10 \
    --exclude 'blk_mq_*' -- sh -c "${READ_DISK[*]}; true")
  same "$(tracefs_state)" "$preset"
  echo 0 >$T/max_graph_depth
  : >$T/set_graph_function
  echo 1 >$T/tracing_on
  same "$(grep -o ' *\b0:\w*' <<<"$calls" | xargs -n 1 | uniq -c | xargs)" "5 0:submit_bio_noacct"
  if grep -q 'submit_bio_noacct_nocheck(bio' "$SOURCE/block/blk-core.c"; then
    has "$calls" "1:submit_bio_noacct_nocheck"
    has "$calls" "2:__submit_bio"
  else
    has "$calls" "1:submit_bio_checks"
  fi
  for hidden in blk_mq_ sysvec irq_exit; do lacks "$calls" $hidden; done
  jq -es 'length > 0 and all(.comm == "dd") and (map(select(.event == "call")) | length) * 2 == length' events.json
}

test_graph_takes_globs_and_shows_interrupts_if_asked() {
  # Emulated and traced, this outlasts many timer ticks.
  cprobe graph 'read_zer?' 'write_nul[l]' --interrupts -o tree -- dd if=/dev/zero of=/dev/null bs=512K count=1 status=none
  same "$(grep -o '] | \w\+' tree | cut -c 5- | xargs)" "read_zero write_null"
  grep -q '  __sysvec_apic_timer_interrupt() {' tree
}

test_graph_hides_interrupts_unless_asked() {
  # Long enough for a dozen ticks to land in the function. __cond_resched would add a call for each page.
  names() {
    json 'select(.event == "call") | "\(.depth):\(.function)"' graph read_zero --depth 2 --exclude __cond_resched "$@" -- \
      dd if=/dev/zero of=/dev/null bs=1M count=200 status=none | tr ' ' '\n' | sort -u
  }
  has "$(names --interrupts)" 1:__sysvec_apic_timer_interrupt
  shown=$(names)
  has "$shown" 0:read_zero
  for hidden in sysvec irq_enter irq_exit; do lacks "$shown" $hidden; done
}

test_graph_takes_any_name_of_a_function() {
  for name in __x64_sys_getppid __do_sys_getppid '__ia32_sys_getppi?'; do
    same "$(json 'select(.event == "call") | .function' graph "$name" --depth 1 -- dash -c :)" "${name/\?/d}"
  done
}

test_graph_names_a_task_as_it_was_at_the_time() {
  same "$(json 'select(.event == "call") | .comm' graph __x64_sys_getppid __x64_sys_sync --depth 1 -- dash -c 'exec sync')" \
    "dash sync"
}

test_graph_explains_names() {
  refuses 1 "may be gone" graph generic_make_request -- true
  refuses 1 "inlined" graph audit_getname -- true
  refuses 1 "notrace" graph ftrace_regex_open -- true
  refuses 1 "Did you mean vfs_read" graph vfs_raed -- true
}

test_graph_and_stack_usage_clean_up_after_a_kill() {
  for command in 'graph vfs_read' stack-usage; do
    # shellcheck disable=SC2086 # a command and its word
    "$CPROBE" $command -o /dev/null -- sh -c 'touch started; while test -e started; do sleep 0.5; done' &
    eventually test -e started
    refuses 1 "tracer is running" stack-usage -- true
    kill -KILL $!
    ends_with 137 wait $!
    eventually is_as_found
    rm started
  done
}

test_someone_elses_tracer_is_left_alone() {
  echo blk >$T/current_tracer
  refuses 1 "Someone else's tracer is running" graph vfs_read -- true
  refuses 1 "Someone else's tracer is running" stack-usage -- true
  same "$(<$T/current_tracer)" blk
  echo nop >$T/current_tracer
}

test_stack_usage() {
  cprobe stack-usage --json -- "${READ_DISK[@]}" >usage
  has "$(<$T/stack_trace)" "$(jq -r '.stack[1].location | sub(" .*"; "")' usage)"
  jq -e '.max > 1000 and .max == .stack[0].depth and (.stack | map(.size) | add) == .max and any(.stack[]; .file and .line)' usage
}

run_tests "$@"
