#!/usr/bin/env bash
# Tracepoints and system calls as specs, with only BTF. The expected values are the test program's constants, or come from /sys.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
unset ENGINE
CALLS=$CASES/system_calls/prog
READ_DISK=(dd if=/dev/vda of=/dev/null bs=12288 count=1 skip=2 iflag=direct)

test_a_tracepoint_has_typed_arguments_and_fields() {
  local disk owner='rq->q->disk'
  [[ $KERNEL != 5.10 ]] || owner='rq->rq_disk'
  disk=$(tr : , </sys/block/vda/dev)
  same "$(json '[.event, .fields[]]' trace "typed=block:block_rq_issue $owner->disk_name rq->__sector" \
    --where 'rq->__data_len == 12288' -- "${READ_DISK[@]}")" '["block:typed","vda",48]'
  same "$(json '[.event, .fields.sector, .fields.comm, .labels.dev]' trace block:block_rq_issue --where 'bytes == 12288' -- "${READ_DISK[@]}")" \
    "[\"block:block_rq_issue\",48,\"dd\",\"$disk\"]"
  same "$(json '[.fields.first_minor, .fields.comm, .fields.sum, .labels.dev]' trace --save run.db \
    "block:block_rq_issue $owner->first_minor comm dev sum=sector+rq->__data_len" --where 'bytes == 12288 && rq' -- "${READ_DISK[@]}")" \
    "[${disk#*,},\"dd\",12336,\"$disk\"]"
  report_repeats events.json
}

is_named() { [[ $(<"/proc/$1/comm") == "$2" ]]; }

test_a_tracepoints_own_comm_hides_the_tasks() {
  sleep 1000 &
  eventually is_named $! sleep
  same "$(json '[.key[], .count]' trace signal:signal_generate --where 'comm == "sleep" && task->pid == pid' --by 'pid,$arg1' -- \
    perl -e "kill 'CONT', $!, $!")" "[$!,$(kill -l CONT),2]"
}

test_a_modules_tracepoint() {
  local tunnel='ip l2tp add tunnel tunnel_id 7 peer_tunnel_id 8 encap udp local 127.0.0.1 remote 127.0.0.1 udp_sport 7001 udp_dport 7002'
  local spec='l2tp:register_tunnel ptid tunnel->tunnel_id'
  modprobe l2tp_netlink
  ip link set lo up
  if [[ -e /sys/kernel/btf/l2tp_core ]]; then
    same "$(json '[.fields[]]' trace "$spec" -- sh -c "$tunnel && ip l2tp del tunnel tunnel_id 7")" '[8,7]'
  else
    refuses 1 "no BTF describes its arguments" trace "$spec" -- true
  fi
}

test_a_tracepoints_stack_starts_where_it_fired() {
  json '.stack[].function' trace -g 'signal:signal_generate task' syscall:kill%return -- "$CALLS" kill >stack
  [[ $(<stack) =~ ^_*send_signal ]] || fail "$(<stack)"
  if [[ $KERNEL == 5.10 ]]; then has "$(<messages)" "lack their user part"; else
    has "$(<stack)" " main "
    same "$(jq -r 'select(.event == "syscall:kill__return").stack | map(.function) | .[index("kills") - 1] | test("^(_*GI)?_*kill$")' events.json | xargs)" "true true"
  fi
}

test_tracepoints_are_listed_with_their_variables() {
  same "$(cprobe -F 'sched:sched_process_e*' | xargs)" "$(cd $T/events/sched && echo sched_process_e* | sed 's/sched_/sched:&/g')"
  same "$(cprobe --json -F 'syscall:?kill')" '{"tracepoint":"syscall:tkill"}'
  cprobe --json -V block:block_rq_issue -V syscall:newfstatat%return >listed
  variables=$(jq -r '.variables | map("\(.type) \(.name)") | join(", ")' listed)
  has "$variables" "struct request* rq, unsigned int dev, "
  has "$variables" 'int dfd, char* filename, struct stat* statbuf, int flag, long $retval'
}

test_what_a_tracepoint_cannot_do_is_refused() {
  refuses 1 "needs the BPF engine" trace --engine tracefs sched:sched_switch -- true
  refuses 1 "Did you mean the tracepoint sched:sched_switch?" trace --engine bpf sched_switch -- true
  refuses 1 "no probe to add" -D sched:sched_switch
  printf '%s\n' 'sched:sched_switch next->pid' syscall:opnat 'syscall:kill signal' 'syscall:exit_group%return' \
    'syscall:execve%return at_return(filename)' 'sched:sched_switch %ax' 'sched:sched_switch%return' tracepoint:sched:sched_switch >probes
  exits 1 check probes >verdicts
  same "$(grep -c ' ok  ' verdicts)" 1
  for verdict in "ok    1 site (trace only)" "Did you mean syscall:openat" "Failed to find 'signal' in syscall:kill" "never returns" \
    "the exec replaces" "has no %ax" "has no return" "leave out 'tracepoint:'"; do has "$(<verdicts)" "$verdict"; done
}

test_file_names_are_read_from_pages_that_were_not_resident() {
  local names='["/etc/passwd",1] ["/etc/group",2] ["/no/such/file",3]'
  same "$(json '[.fields[]]' trace 'syscall:openat filename mode' --where 'flags == 0x100' -- "$CALLS" open)" "$names [null,4] [null,5]"
  same "$(json '[.fields[]]' trace 'syscall:openat filename mode' --where 'flags == 0x100 && filename ~ "/*"' -- "$CALLS" open)" "$names"
  has "$(<messages)" "could not be evaluated for 2 hits"
  same "$(json '[.fields[]]' trace 'syscall:openat%return filename $retval' --where 'flags == 0x100 && filename ~ "/[en]*[pe]"' -- "$CALLS" open)" \
    '["/etc/group",3] ["/no/such/file",-2]'
}

test_what_a_system_call_writes_is_shown_as_a_change() {
  same "$(json '[.fields.filename, .changed]' trace 'syscall:newfstatat%return filename statbuf->st_size' --where 'flag == 0x800' -- "$CALLS" stat /etc/passwd)" \
    "[\"\",null] [\"/etc/passwd\",{\"st_size\":[-1,$(stat -c %s /etc/passwd)]}]"
}

test_an_exec_is_read_before_it_replaces_the_memory() {
  local cold='"/bin/true",["true","warm","cold one"]'
  # Reading those pages in time takes bpf_task_pt_regs().
  [[ $KERNEL != 5.10 ]] || cold=null,null
  same "$(json '[.fields[]]' trace 'syscall:execve%return filename strv(argv) $retval' -- "$CALLS" exec)" \
    "[\"/no/such/program\",[\"missing\"],-2] [$cold,0]"
  same "$(json '[.fields[]]' trace 'syscall:execve filename strv(argv)' -- sh -c '"$0" exec' "$CALLS")" \
    "[\"$CALLS\",[\"$CALLS\",\"exec\"]] [\"/no/such/program\",[\"missing\"]] [$cold]"
}

test_strv_stops_at_its_limit_and_marks_that() {
  same "$(json '[.fields.argv[1, -1], .cut]' trace 'syscall:execve strv(argv)' --where 'argv[1] == "1"' \
    -- sh -c "/bin/true 2; /bin/true $(seq -s ' ' 63); /bin/true $(seq -s ' ' 64)")" \
    '["1","63",null] ["1","63",["argv"]]'
}

test_a_return_is_known_when_its_number_has_changed() {
  local program
  for program in /bin/true "$CASES/kernel_calls/compat32"; do
    same "$(json '[.event, .fields[]]' trace 'syscall:execve*%return $syscall' 'syscall:rt_sigreturn%return $syscall' -- "$CALLS" renumber "$program")" \
      '["syscall:rt_sigreturn__return","rt_sigreturn"] ["syscall:execveat__return","execveat"]'
  done
}

test_a_32_bit_call_is_not_taken_for_the_native_one_of_its_number() {
  # close and dup have the numbers of lstat and socket.
  same "$(json .event trace syscall:lstat 'syscall:socket%return' -- "$CASES/kernel_calls/compat64")" ''
  has "$(<messages)" "system calls in the 32-bit ABI"
  same "$(json '[.event, .fields[]]' trace 'syscall:other%return $syscall $retval' --where '$retval == -EBADF' -- "$CASES/kernel_calls/compat32")" \
    '["syscall:other__return","compat_close",-9] ["syscall:other__return","compat_dup",-9]'
}

test_no_system_call_is_missed_while_another_is_preempted() {
  same "$(json 'select(.key) | "\(.key["$tid"]) \(.count)"' trace syscall:getpgid syscall:dup --by '$tid' -- "$CASES/kernel_calls/preempted" | xargs -n 2 | sort)" \
    "$(sort output)"
}

test_unnamed_calls_and_a_condition_that_fits_part_of_a_glob() {
  same "$(json '[.event, .fields.number // .fields.sig]' trace --save run.db syscall:other%return 'syscall:*kill%return' \
    --where '$retval < 0' -- "$CALLS" kill)" '["syscall:kill__return",15] ["syscall:other__return",400] ["syscall:other__return",999]'
  same "$(cprobe report run.db --json --by '$syscall' | jq -r '.key[]' | sort | xargs)" "kill syscall_400 unknown"
  # The glob also matches getpid, which the program calls.
  same "$(json .event trace 'syscall:[gk][ei][tl][lp]*' --where 'sig == 15' -- "$CALLS" kill)" syscall:kill
}

test_cprobes_launcher_is_not_part_of_the_command() {
  same "$(json '.key[]? // empty' trace kmem:kmalloc --by '$comm' -- true)" true
}

is_stopped() { [[ $(cut -d ' ' -f 3 "/proc/$1/stat") == T ]]; }

test_a_running_process_has_its_calls_counted_by_name_and_stack() {
  "$CALLS" stopped &
  local process=$!
  eventually is_stopped $process
  cprobe trace -v --max-overhead off -p $process 'syscall:*' --by '$syscall' -g --json -o events.json 2>messages &
  eventually grep -q 'Recording with' messages
  kill -CONT $process
  wait $!
  same "$(jq -c 'select(.key) | [.key[], .count]' events.json | xargs)" '[getppid,1000] [getuid,300] [exit_group,1]'
  [[ $KERNEL == 5.10 ]] || has "$(jq -r 'select(.count == 300) | .stack[].function' events.json | xargs)" "syscall ask_often main"
}

run_tests "$@"
