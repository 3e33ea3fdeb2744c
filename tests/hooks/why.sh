#!/usr/bin/env bash
# Where errors arise. Each origin below is the function whose source has that "return -E..".
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
FAILING=$PROGRAMS/failing
[[ $KERNEL != *-arm64 ]] || FAILING+=-arm64

origins() {
  printf '%s\n' "setsockopt EINVAL do_tcp_setsockopt" "mount EINVAL shmem_parse_one" "openat EISDIR may_open" "bind EADDRINUSE inet_csk_get_port" "mmap EINVAL do_mmap" \
    "ioctl EINVAL tcp_ioctl" "ioctl ENXIO loop_get_status" "close EBADF sys_close" "rt_sigaction EINVAL do_sigaction" \
    "accept EOPNOTSUPP sock_no_accept" "read EAGAIN pipe_read" "rmdir ENOTEMPTY shmem_rmdir" "getcwd ERANGE sys_getcwd"
  # x86 answers an unknown number in its entry code, which takes no hook.
  if [[ $KERNEL == *-arm64 ]]; then echo "syscall_9999 ENOSYS sys_ni_syscall"; else echo "syscall_9999 ENOSYS null"; fi
}

test_a_dozen_failures_from_btf_alone() {
  modprobe loop
  json . why --btf -- "$FAILING" >/dev/null
  rmmod loop
  # The C library asks whether its output is a terminal.
  jq -r 'select(.errno != "ENOTTY") | "\(.syscall) \(.errno) \(.function)"' events.json | sed 's/__[a-z0-9]*_sys_/sys_/; s/anon_pipe/pipe/; s/unlinkat/rmdir/' >found
  same "$(<found)" "$(origins)"
  has "$(jq -r 'select(.function == "tcp_ioctl") | [.stack[].function] | join(" ")' events.json)" "sk_ioctl inet_ioctl sock_do_ioctl sock_ioctl"
  read -r _ errno function <<<"$(origins | grep -v ' null$' | tail -n 1)"
  has "$(<messages)" "$function --where '(int)\$retval == -$errno' -- $FAILING"
}

test_repeats_are_folded_and_run_again() {
  json . why einval --rerun --save run.db -s "$SOURCE" -- "$FAILING" sigaction >/dev/null
  same "$(jq -c 'select(.event == "error") | [.function, .count, .stack[1].file, .certain]' events.json)" '["do_sigaction",3,"kernel/signal.c",true]'
  same "$(wc -l <output) $(jq -r '.value_label // empty' events.json | xargs)" "6 -EINVAL -EINVAL -EINVAL"
  has "$(jq -r '.text // empty' events.json)" 'sig_kernel_only(sig)'
  has "$(<messages)" "Confirmed: rt_sigaction = -EINVAL from do_sigaction"
  report_repeats events.json
}

# ip_setsockopt takes do_ip_setsockopt's ENOPROTOOPT as its cue to ask netfilter, which has no such option either.
test_a_handled_error_is_not_blamed() {
  json . why ENOPROTOOPT --btf -- perl -e 'socket(S, 2, 1, 0); exit !!setsockopt(S, 0, 9999, 1)' >/dev/null
  has "$(jq -r '[.stack[].function] | join(" ")' events.json)" "nf_setsockopt ip_setsockopt"
  has "$(jq -r .function events.json)" nf_sockopt_find
}

# __kill_pgrp_info keeps the error of each member of the group, and returns either that or an earlier result.
test_an_inferred_origin_is_confirmed() {
  json . why EINVAL --rerun -- setsid perl -e 'exit kill(100, -$$)' >/dev/null
  same "$(jq -c 'select(has("certain")) | [.event, .function, .certain, .candidates]' events.json | xargs)" \
    "[error,check_kill_permission,false,[__kill_pgrp_info]] [origin,check_kill_permission,true,null]"
}

# FS_IOC_FIEMAP fails to copy an extent into a read-only request. The ioctl's own code would return that error,
# but it then fails to copy the request's header back, and returns an EFAULT of its own.
test_an_inferred_origin_is_corrected() {
  truncate -s 2M disk
  mkfs.ext4 -qF disk
  mkdir mounted
  modprobe loop
  mount -o loop disk mounted
  perl -e 'print pack("QQLLLL", 0, 4096, 0, 0, 1, 0)' >request
  # shellcheck disable=SC2016 # the variables are perl's
  json . why EFAULT --rerun -- perl -e 'open(R, "request"); open(F, "mounted");
    $request = syscall(9, 0, 4096, 1, 2, fileno(R), 0); syscall(16, fileno(F), 0xc020660b, $request)' >/dev/null || true
  umount mounted
  eventually rmmod loop
  same "$(jq -c 'select(has("certain")) | [.event, .function, .certain]' events.json | xargs)" \
    "[error,fiemap_fill_next_extent,false] [origin,do_vfs_ioctl,true]"
  has "$(<messages)" "Corrected: ioctl = -EFAULT from do_vfs_ioctl"
}

# The hooks take long to place, so one run serves for all of these.
test_origins_that_are_not_plain() {
  echo neither ELF nor a script >junk
  chmod +x junk
  cat >job <<'JOB'
"$CASES"/kernel_calls/compat32
"$CASES"/kernel_calls/compat64
perl -e 'syscall(59, $path = "./junk", 0, 0); $SIG{ALRM} = sub {}; alarm 1; sleep'
modprobe hv_vmbus
LANG=C.UTF-8 LANGUAGE=xx exec mkdir /proc
JOB
  STATUS=1 json . why --btf -- dash job >/dev/null
  origin() { jq -r "select($1) | [.function, .certain, .candidates[]?] | join(\" \")" events.json; }

  same "$(jq -r 'select(.comm == "compat32") | "\(.syscall):\(.count)"' events.json | xargs)" "close:2 dup:2 afs_syscall:2"
  # Each binary format is tried in turn, by one call in a loop.
  same "$(origin '.errno == "ENOEXEC"')" "load_elf_binary false bprm_execve load_script"
  # This module's init function fails on any machine but Hyper-V.
  same "$(origin '.errno == "ENODEV"')" "do_one_initcall false [hv_vmbus]"
  has "$(<messages)" "the module hv_vmbus was loaded during the recording, so its functions were not hooked"
  has "$(<messages)" "seen to fail with EINTR"
  # mkdir has looked for a translation of its message since.
  same "$(jq -sr 'last.errno' events.json)" ENOENT
  has "$(<messages)" "lines filename_create --where '(int)\$retval == -EEXIST'"
}

# The program prints the error that netlink's reply and io_uring's completion carry. None of its system calls fails.
test_errors_that_no_system_call_returns() {
  json . why --btf --save run.db --function inet_rtm_newaddr --function path_openat --function '__udp_enqueue_sched*' \
    -- "$CASES"/async_errors/prog >/dev/null
  failure() { jq -r "select(.returned_by == \"$1\") | $2" events.json; }

  same "$(<output)" "netlink ENODEV, io_uring ENOTDIR, dropped 1"
  same "$(failure inet_rtm_newaddr '"\(.errno) \(.syscall) \(.count) \(.stack[-1].function)"')" "ENODEV null 1 rtnetlink_rcv_msg"
  # This one is an error pointer, in a worker thread. link_path_walk() finds that /dev/null is not a folder.
  same "$(failure path_openat '"\(.errno) \(.function) \(.comm | sub("-[0-9]+$"; ""))"')" "ENOTDIR link_path_walk iou-wrk"
  # The loopback device delivers its packets in a software interrupt.
  same "$(failure __udp_enqueue_schedule_skb '"\(.errno) \(.function) \(.count)"')" "ENOMEM __udp_enqueue_schedule_skb 1"
  report_repeats events.json
  refuses 1 "'kfree' cannot return an error" why --btf --function kfree -- true
}

run_tests "$@"
