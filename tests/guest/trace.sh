#!/usr/bin/env bash
# cprobe trace and cprobe leaks, on the kernel, the whole system and probes that were added.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
STACK='[.stack[] | .function + (if .inlined then "*" else "" end)] | join(",")'

test_a_kernel_line_with_its_stack() {
  line=$(namei_line)
  cprobe trace "getname_flags:$line pathname=result->name:string" -- cat /etc/hostname >shown
  grep -Eq "^ +cat +[0-9]+ \[00.\] +[0-9]+\.[0-9]{6}: probe:getname_flags_L$line: pathname=\"/etc/hostname\"$" shown
  frames=$(json '.stack[] | "\(.function)@\(.file):\(.line)"' trace -g --where 'pathname == "/etc/hostname"' \
    "getname_flags:$line pathname=result->name:string" -- cat /etc/hostname)
  same "${frames%% *}" "getname_flags@fs/namei.c:$(grep -n -m 1 'result->aname = NULL' "$SOURCE/fs/namei.c" | cut -d: -f1)"
  has "$frames" "do_sys_openat2@fs/open.c"
  has "$frames" "__libc_start_main"
}

test_a_line_that_every_kernel_has() {
  needs_debug_package
  line=$(line_of "$SOURCE/fs/read_write.c" vfs_read 'add_rchar(')
  same "$(json '[.fields.ret, (first(.stack[] | select(.inlined | not)) | .file, .function)]' trace -g --where 'ret == 77' "vfs_read:$line ret" -- \
    dd if=/dev/zero of=/dev/null bs=77 count=1 status=none)" '[77,"fs/read_write.c","vfs_read"]'
}

test_a_probe_on_a_jump_label_fires_whichever_way_it_goes() {
  # The function begins with the label of this tracepoint, which therefore counts its calls.
  holders='[.stack[] | select(.inlined | not) | .function | select(test("^__mmap_lock") | not)][0] | select(test("^(m_stop|show_smaps_rollup|__access_remote_vm)$"))'
  work=(cat /proc/self/{maps,smaps_rollup,environ})
  off=$(json "$holders" trace --max-stack 9 mmap_read_unlock -- "${work[@]}")
  on=$(json "select(.event | test(\"^probe\")) | $holders" trace --max-stack 9 mmap_read_unlock -e mmap_lock:mmap_lock_released -- "${work[@]}")
  same "$on" "$(jq -r "select(.event | test(\"^mmap\")) | $holders" events.json | xargs)"
  same "$off" "$on"
  has "$on" m_stop
}

test_kernel_returns_are_joined_to_their_parameters() {
  same "$(json '.fields | [.count, .result]' trace "vfs_read%return count result=\$retval" --where 'count == 77' -- \
    dd if=/dev/zero of=/dev/null bs=77 count=2 status=none)" "[77,77] [77,77]"
}

test_tracepoints_globs_and_children() {
  same "$(STATUS=1 json .fields.filename trace -e 'sched:sched_process_ex?c' -- /usr/bin/sh -c '/usr/bin/true; /usr/bin/false')" \
    "/usr/bin/sh /usr/bin/true /usr/bin/false"
  # Another process ends while the command waits for its answer, and must not show.
  mkfifo ask answer
  (read -r <ask && /usr/bin/true && echo >answer) &
  same "$(json .comm trace -e sched:sched_process_exit -- /usr/bin/sh -c '/usr/bin/true; echo >ask; read _ <answer; sleep 0; exit')" "true sleep sh"
  frames=$(json "$STACK" trace -e sched:sched_process_exec/max-stack=4/ -- true)
  lacks "$frames" "trace"
  has "$frames" "bprm_execve"
  refuses 1 "Did you mean sched:sched_switch" trace -e sched:sched_swich -- true
  refuses 1 "--where names 'nosuch'" trace -e sched:sched_switch --where 'nosuch > 1' -- true
}

test_the_whole_system_in_order_and_never_cprobe() {
  (while :; do echo x >/dev/null; sleep 0.01; done) &
  # The run lasts until cprobe has itself written some of the events.
  # shellcheck disable=SC2016,SC2094 # the other shell watches the output
  cprobe trace --json -a -e syscalls:sys_enter_write -- sh -c 'until test "$(wc -l <events)" -gt 5; do sleep 0.1; done' >events
  jq -es 'length > 5 and all(.comm and .comm != "cprobe" and .time > 0) and (map(.time) | . == sort)' events
  # With no command, only the duration ends it.
  cprobe trace -a -e syscalls:sys_enter_write --duration 1 >/dev/null
}

test_every_combination_of_stack_settings() {
  cprobe -x "$LIBC" inet_pton
  depth() { json '.stack | length' trace "${@:2}" -e "probe_libc:inet_pton$1" -- ping -6 -c 1 ::1; }
  whole=$(depth '' -g)
  ((whole > 6))
  has "$(jq -r "$STACK" events.json)" "getaddrinfo"
  same "$(depth '')" 0
  same "$(depth '' --call-graph dwarf)" "$whole"
  same "$(depth '' --max-stack 5)" 5
  same "$(depth /max-stack=3/)" 3
  same "$(depth /max-stack=3/ --call-graph dwarf)" 3
  same "$(depth /max-stack=6/ --max-stack 2)" 6
  same "$(depth /call-graph=dwarf/ --max-stack 4 --call-graph fp)" 4
  same "$(depth /call-graph=dwarf,max-stack=100/)" "$whole"
  same "$(depth /call-graph=fp,max-stack=2/ --call-graph dwarf)" 2
  same "$(depth /call-graph=none/ -g)" 0
  cprobe -d inet_pton
}

test_the_next_run_clears_what_a_killed_janitor_left() {
  "$CPROBE" trace -x "$FIB" fib -- sh -c 'touch started; while test -e started; do sleep 0.5; done' &
  eventually test -e started
  kill -STOP $!
  kill -KILL "$(pgrep -P $! probe-janitor)" $!
  ends_with 137 wait $!
  grep -q cprobe_run $T/uprobe_events
  eventually eval 'cprobe -l; is_as_found'
}

test_journals_cannot_be_planted() {
  mkdir -p /run/cprobe
  chown 65534 /run/cprobe
  printf 'S\t%s\tplanted\n' "$PWD/victim" >/run/cprobe/cprobe_run_1
  echo kept >victim
  refuses 1 "/run/cprobe" trace -x "$FIB" fib -- true
  rm -r /run/cprobe
  same "$(<victim)" kept
}

test_leaks_tells_a_uprobe_whatever_its_group() {
  cprobe -x "$PROGRAMS/leak" -a "mine:new=node_new%return ptr=\$retval" -a 'mine:gone=node_free ptr=node'
  # Only the unwinding tables get past `main` in a program without frame pointers.
  same "$(json '[.stack[0, -1].function]' leaks --alloc 'mine:new*' --free mine:gone -- "$PROGRAMS/leak")" \
    '["small_leak","_start"] ["big_leak","_start"]'
  cprobe -d 'mine:*'
}

test_kernel_leaks() {
  # Each System V message stays allocated in its queue; a pipe's buffers do not outlive it.
  queue=$(ipcmk -Q | awk '{ print $NF }')
  cprobe leaks --json --alloc kmem:kmalloc --free kmem:kfree --size bytes_req -- \
    perl -e "pipe(my \$r, my \$w) for 1..20; msgsnd($queue, pack('l! a1000', 1, ''), 0) for 1..7" >report
  ipcrm -q "$queue"
  same "$(jq -c 'select(any(.stack[]; .function == "do_msgsnd") and .bytes >= 7000) | .count' report)" 7
  lacks "$(<report)" alloc_pipe_info
}

run_tests "$@"
