#!/usr/bin/env bash
# cprobe graph and stack-usage.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
READ_DISK=(dd if=/dev/vda of=/dev/null bs=512 count=5 iflag=direct status=none)

test_graph_of_a_disk_read_with_settings_put_back() {
  echo 3 >$T/max_graph_depth
  echo vfs_read >$T/set_graph_function
  echo 0 >$T/tracing_on
  preset=$(tracefs_state)
  calls=$(json 'select(.event == "call") | "\(.depth):\(.function)"' graph submit_bio_noacct --depth 10 \
    --exclude 'blk_mq_*' --save run.db -- sh -c "${READ_DISK[*]}; true")
  same "$(tracefs_state)" "$preset"
  echo 0 >$T/max_graph_depth
  : >$T/set_graph_function
  echo 1 >$T/tracing_on
  same "$(grep -o ' *\b0:\w*' <<<"$calls" | xargs -n 1 | uniq -c | xargs)" "5 0:submit_bio_noacct"
  if grep -qw submit_bio_noacct_nocheck /proc/kallsyms; then
    has "$calls" "1:submit_bio_noacct_nocheck"
    has "$calls" "2:__submit_bio"
  else
    has "$calls" "1:submit_bio_checks"
  fi
  for hidden in blk_mq_ sysvec irq_exit; do lacks "$calls" $hidden; done
  jq -es 'length > 0 and all(.comm == "dd") and (map(select(.event == "call")) | length) * 2 == length' events.json
  report_repeats events.json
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

# The first module's init function fails on any machine but Hyper-V.
test_graph_names_modules_that_are_loaded_during_the_run() {
  ulimit -Sn 500
  calls=$(json 'select(.event == "call") | .function' graph do_one_initcall rtnl_newlink --depth 6 -- sh -c \
    'modprobe hv_vmbus; modprobe dummy numdummies=0 && ip link add d0 type dummy; ulimit -Sn')
  rmmod dummy
  [[ $calls == *@("init_module [hv_vmbus]"|hv_acpi_init)* ]] || fail "$calls"
  has "$calls" dummy_setup
  lacks "$calls" perf_
  # Watching for modules raises cprobe's own limit on open files.
  same "$(<output)" 500
}

# The command's exec and its sleep each make the kernel serve cprobe's own perf events.
test_graph_hides_the_work_of_its_own_perf_events() {
  calls=$(json 'select(.event == "call") | .function' graph schedule __set_task_comm --depth 4 -- env sleep 0.1)
  has "$calls" finish_task_switch
  # The kernel calls that one whether or not an event is open.
  same "$(tr ' ' '\n' <<<"$calls" | grep perf_ | sort -u | xargs)" perf_event_comm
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
  adds_up='.max > 1000 and .max == .stack[0].depth and (.stack | map(.size) | add) == .max'
  cprobe stack-usage --json --save run.db -o usage -- "${READ_DISK[@]}"
  report_repeats usage
  jq -e "$adds_up" usage
  # The deepest stack of all may be any, even one that the kernel cannot unwind. So this command has the
  # kernel measure only at one function, whose callers are known.
  cprobe stack-usage --json -- sh -c \
    "echo blk_mq_start_request >$T/stack_trace_filter; echo 0 >$T/stack_max_size; ${READ_DISK[*]}" >usage
  : >$T/stack_trace_filter
  has "$(<$T/stack_trace)" "$(jq -r '.stack[1].location | sub(" .*"; "")' usage)"
  jq -e "$adds_up and any(.stack[]; .file and .line)" usage
  has "$(jq -r '.stack[].location' usage)" vfs_read+
  same "$(jq .incomplete usage)" null
}

# No test can make the kernel's unwinder give up, so the table is made up.
test_stack_usage_says_when_the_stack_is_incomplete() {
  printf '%s\n' '        Depth    Size   Location    (1 entries)' '        -----    ----   --------' \
    '  0)     3744    3744   _raw_spin_lock+0x9/0x40' >table
  mount --bind table $T/stack_trace
  marked=$(json .incomplete stack-usage --btf -- sync) || true
  umount $T/stack_trace
  same "$marked" true
  has "$(<messages)" "the stack is incomplete"
}

# The first sleep is shown only if a busy machine has made it as slow as the second.
test_graph_shows_only_the_slow_calls() {
  # shellcheck disable=SC2016 # the dollar sign is cprobe's
  json . graph hrtimer_nanosleep --depth 2 --where '$duration > 300ms' -- sh -c 'sleep 0.001; exec sleep 0.4' >/dev/null
  jq -se '[.[] | select(.event == "return" and .depth == 0) | .duration > 300000000] | all and length > 0' events.json
  jq -se 'any(.depth == 1)' events.json
}

run_tests "$@"
