#!/usr/bin/env bash
# Conditions on tracepoints, and their fields' labels, which are compared with the kernel's own text.
# shellcheck disable=SC2016 # the dollar signs are perl's and sh's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
# Opens with a flag that marks them: two files by AT_FDCWD, one by a descriptor, and an unmapped name.
OPENS=(perl -e 'my @names = ("/etc/passwd", "/usr/bin/env", "/etc/group");
  syscall(257, -100, $names[0], 0x100, 1); syscall(257, 0xffffff9c, $names[1], 0x100, 2);
  syscall(257, 0, $names[2], 0x100, 3); syscall(257, 0, 8, 0x100, 4)')

opens_where() { json .fields.mode trace -e syscalls:sys_enter_openat --where "flags == 0x100 && $1" -- "${OPENS[@]}"; }

test_a_system_calls_file_name() {
  same "$(opens_where 'filename ~ "/etc/*"')" "1 3"
  has "$(<messages)" "could not be evaluated for 1 hit"
  same "$(opens_where 'dfd < 0 && filename.ustring != "/etc/passwd"')" 2
}

test_escapes_in_a_file_name() {
  local OPENS=(perl -e 'syscall(257, -100, $_, 0x100, ++$n) for @ARGV' $'a\n' 'a\n' 'a*' 'a" || mode > 0 || filename == "')
  same "$(opens_where '(filename == "a\n" || filename ~ "a\*" || filename == "a\" || mode > 0 || filename == \"")')" "1 3 4"
  same "$(opens_where 'filename ~ "?\\*"')" 2
}

test_a_system_calls_int_has_its_sign() {
  same "$(opens_where 'dfd < 0')" "1 2"
  same "$(jq .fields.dfd events.json | xargs)" "-100 -100"
  same "$(opens_where 'dfd == -100 && mode + 1 != 2 && mode < 65537')" 2
}

test_the_words_of_the_kernels_filters() {
  [[ $(json .fields.bytes_req trace -e kmem:kmalloc --where 'call_site.function == single_open && common_preempt_count < 256' -- \
    cat /proc/self/status) ]]
  same "$(jq -r '.labels.call_site | split("+")[0]' events.json | sort -u)" single_open
}

test_a_key_that_only_one_tracepoint_has() {
  has "$(json '[.event, .key.flags]' trace -e syscalls:sys_enter_openat,syscalls:sys_enter_exit_group --by flags -- "${OPENS[@]}")" \
    '["syscalls:sys_enter_exit_group",null]'
  has "$(<events.json)" '"key":{"flags":256},"count":4'
}

test_an_added_probe_has_conditions_and_says_what_it_cannot_mark() {
  local program=$CASES/conditions/prog
  cprobe -q -x "$program" 'named id first=text[0] text=text:string'
  same "$(json .fields.id trace -e probe_prog:named --where 'id < 4294967296 && id != 3 && text != "abc"' -- "$program")" 1
  has "$(<messages)" "could not be evaluated for 1 hit"
  has "$(<messages)" "records a number that it fails to read as 0"
  cprobe -q -d probe_prog:named
}

# No worker can preempt a real-time task, so the command has to sleep until the refresh is done.
test_labels_are_what_the_kernel_prints() {
  local events=(sched:sched_switch workqueue:workqueue_execute_start block:block_rq_complete) instance=$T/instances/reference label
  mkdir "$instance"
  printf '%s\n' "${events[@]}" >"$instance/set_event"
  labels=$(json '.labels // {} | "prev_state=\(.prev_state // empty)", "function_\(.function // empty)", "dev=\(.dev // empty)"' \
    trace -a "${events[@]/#/--event=}" --save run.db -- \
    chrt -f 1 sh -c 'dd if=/dev/vda of=/dev/null bs=4096 count=1 iflag=direct; echo 1 >/proc/sys/vm/stat_refresh') || true
  sed 's/function /function_/; s/complete: /complete: dev=/' "$instance/trace" | tr ' ' '\n' | sort -u >printed
  rmdir "$instance"
  for label in prev_state=D function_refresh_vm_stats "dev=$(tr : , </sys/block/vda/dev)"; do has "$labels " "$label "; done
  same "$(tr ' ' '\n' <<<"$labels" | sort -u | comm -23 - printed)" ''
  report_repeats events.json
}

# The command keeps cprobe busy until a timer has interrupted it.
test_interrupts_of_cprobe_itself_are_recorded() {
  local busy='for (1 .. 300) { exit if !system "grep -q \"comm.:.cprobe\" events.json"; getppid for 1 .. 200 }'
  same "$(json 'select(.comm == "cprobe").event' trace -a -e timer:hrtimer_expire_entry,syscalls:sys_enter_getppid,syscalls:sys_enter_write \
    -- perl -e "$busy" | xargs -n 1 | sort -u)" timer:hrtimer_expire_entry
  [[ ${ENGINE:-bpf} == bpf ]] || return 0
  same "$(json 'select(.comm == "cprobe").event' trace -a --btf hrtimer_interrupt vfs_write -e syscalls:sys_enter_getppid,syscalls:sys_enter_write \
    --where '$tid + 1 > 0' -- perl -e "$busy" | xargs -n 1 | sort -u)" probe:hrtimer_interrupt
}

test_paths_are_what_proc_shows() {
  unset ENGINE
  shown=$(json .fields.path trace 'vfs_read path(file)' --where 'count == 77' -- "$CASES/open_files/prog")
  same "$shown" "$(paste -sd ' ' output)"
  has "$shown" "/short-lived (deleted) / pipe:["
}

run_tests "$@"
