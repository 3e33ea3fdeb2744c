#!/usr/bin/env bash
# Adding, listing and deleting probes.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_a_kernel_line_from_source_to_perf() {
  line=$(namei_line)
  cprobe "getname_flags:$line pathname=result->name:string"
  has "$(recorded probe cat /etc/hostname)" 'pathname="/etc/hostname"'
  same "$(cprobe -l)" "  probe:getname_flags_L$line (on getname_flags:$line@fs/namei.c with pathname)"
  perf record -q --no-buildid --no-bpf-event --synth=no -e "probe:getname_flags_L$line" -- cat /etc/hostname
  has "$(perf script -F trace)" 'pathname="/etc/hostname"'
  refuses 1 "Error: event \"getname_flags_L$line\" already exists." "getname_flags:$line"
  cprobe -f -a "getname_flags:$line" -a audit_getname:2
  listed=$(cprobe -l)
  has "$listed" "probe:getname_flags_L${line}_1 (on getname_flags:$line@fs/namei.c)"
  has "$listed" "(on audit_getname:2@include/linux/audit.h)"
  same "$(cprobe -d 'getname*' -d probe:audit_getname_L2 2>&1 | grep -c '^Removed event: probe:')" 3
}

test_wildcards_on_a_program() {
  cprobe --exec "$FIB" -f --add='*'
  cprobe --exec "$FIB" -f --add='*:%return'
  hits=$(recorded probe_fib "$FIB" 10)
  same "$(<output)" 55
  same "$(grep -cx fib <<<"$hits") $(grep -cx fib__return <<<"$hits")" "177 177"
  has "$(cprobe -l)" "probe_fib:fib__return (on fib%return@fib.c in $FIB)"
  cprobe -d 'probe_fib:*'
}

test_a_path_that_tracefs_cannot_take() {
  program="$PWD/my dir/#1: fib"
  install -D "$FIB" "$program"
  cprobe -x "$program" 'g:e=fib:4 n'
  same "$(recorded g "$program" 2)" "e n=2"
  same "$(cprobe -l)" "  g:e                  (on fib:4@fib.c in $program with n)"
  cprobe -d g:e
}

test_listing_probes_that_perf_made() {
  perf probe -q -x "$FIB" -a 'mine=fib:4 n' -a 'main argc'
  listed=$(cprobe -l)
  has "$listed" "(on fib:4@fib.c in $FIB with n)"
  has "$listed" "(on main@fib.c in $FIB with argc)"
  cprobe -d '*'
}

test_the_kernel_accepts_a_sample_and_inline_chains_agree_with_llvm() {
  while read -r line; do
    echo "$line" >>$T/kprobe_events || fail "refused: $line"$'\n'"$(tail -n 3 $T/error_log)"
  done <"$ROOT/build/sampled/$KERNEL"
  cprobe -l --json >listed
  (($(wc -l <listed) > 200))
  jq -r '.address + " " + ([.stack[] | "\(.file | split("/")[-1]):\(.line)"] | join(" "))' listed | sort -u >chains
  diff chains "$ROOT/build/sampled/$KERNEL.llvm"
  : >$T/kprobe_events
}

test_a_failed_add_leaves_nothing() {
  echo "p:other/kept $FIB:0x1000" >>$T/uprobe_events
  before=$(<$T/uprobe_events)
  for position in 0 1 2; do
    specs=(-a 'one=tick n' -a two=main -a 'three=tick')
    specs[position * 2 + 1]='bad=main %nosuch'
    refuses 1 "Invalid register name, at 'arg1=%nosuch'" -x "$CASES/many/prog" "${specs[@]}"
    same "$(<$T/uprobe_events)" "$before"
  done
  cprobe -d other:kept
}

test_a_fault_at_each_step_leaves_nothing() {
  # LeakSanitizer cannot work under strace.
  add=(env LSAN_OPTIONS=detect_leaks=0 "$CPROBE" -x "$CASES/dupstatic/prog" -a helper -a from_b)
  declare -A statuses=([error=ENOMEM]=1 [signal=KILL]=137 [signal=INT]=1)
  for step in 1 2 3; do
    for fault in "${!statuses[@]}"; do
      ends_with "${statuses[$fault]}" strace -o writes -P $T/uprobe_events -e trace=write \
        -e "inject=write:$fault:when=$step" "${add[@]}"
      # The steps before it were made, so there was something to undo.
      same "$(matching -c '^write(.*"p:probe_prog/' writes)" $step
      eventually is_as_found
    done
  done
}

test_concurrent_adds_and_deletes_keep_other_probes() {
  cprobe -x "$FIB" other:kept=main
  for worker in 1 2 3; do
    for _ in 1 2 3; do
      cprobe -q -x "$FIB" "w$worker=fib"
      cprobe -q -d "w$worker"
    done &
    cprobe -q -f -x "$FIB" shared=fib &
  done
  wait
  same "$(cut -d' ' -f1 $T/uprobe_events | sort | xargs)" \
    "p:other/kept p:probe_fib/shared p:probe_fib/shared_1 p:probe_fib/shared_2"
  cprobe -d '*'
}

test_a_busy_event_stays_whole() {
  cprobe -x "$CASES/dupstatic/prog" helper
  cprobe audit_getname:2
  before=$(sort $T/dynamic_events)
  echo 1 >$T/events/probe_prog/enable
  refuses 1 "busy" -d helper
  echo 0 >$T/events/probe_prog/enable
  "$CPROBE" trace -e probe_prog:helper -e probe:audit_getname_L2 -o /dev/null -- sh -c 'touch started; sleep 300' &
  eventually test -e started
  refuses 1 "busy" -d helper
  refuses 1 "busy" -d audit_getname_L2
  same "$(sort $T/dynamic_events)" "$before"
  kill $!
  wait $!
  cprobe -d '*'
}

test_modules_loaded_or_not() {
  cprobe -m dummy 'dummy_setup dev'
  has "$(recorded probe modprobe dummy numdummies=1)" "dummy_setup dev=0xffff"
  cprobe dummy_get_stats64
  same "$(cprobe -l | sed 's/.*(on //' | xargs)" \
    "dummy_get_stats64@drivers/net/dummy.c in dummy) dummy_setup@drivers/net/dummy.c in dummy with dev)"
  cprobe -d 'dummy*'
  has "$(cprobe -V dummy_setup)" $'net_device*\tdev'
}

test_check_looks_in_loaded_modules() {
  modprobe dummy
  echo 'dummy_setup dev' >probes
  same "$(cprobe check probes --json | jq -c '[.ok, .sites]')" '[true,1]'
  rmmod dummy
}

test_a_modules_jump_labels_and_static_calls_are_known() {
  modprobe nf_conntrack
  cprobe -m nf_conntrack -a "might_resched \$vars" -a 'arch_static_branch'
  (($(wc -l <$T/kprobe_events) > 5))
  : >$T/kprobe_events
}

test_kernel_globals_and_user_strings() {
  cprobe -a 'do_sys_openat2 filename:ustring init_task.pid first=init_task.comm:string' -a '__x64_sys_openat regs->si:ustring'
  hits=$(recorded probe cat /etc/hostname)
  has "$hits" 'filename_ustring="/etc/hostname" pid=0 first="swapper/0"'
  has "$hits" '__x64_sys_openat si="/etc/hostname"'
  cprobe -d '*openat*'
}

test_what_is_missing_is_named() {
  other=$([[ $KERNEL == 6.1 ]] && echo 6.12 || echo 6.1)
  refuses 1 "does not match the running kernel" -k "$KERNELS/$other/vmlinux" vfs_read
  has "$(ends_with 1 unshare -m sh -c "umount $T /sys/kernel/debug -l && $CPROBE vfs_read" 2>&1)" "mount -t tracefs"
  without="mount -t tmpfs none /usr/lib/debug && mount -t tmpfs none /sys/kernel/btf && $CPROBE"
  has "$(ends_with 1 unshare -m sh -c "$without 'vfs_read count'" 2>&1)" "linux-image-$(uname -r)-dbg"
  has "$(unshare -m sh -c "$without vfs_read && $CPROBE -l" 2>&1)" "(on vfs_read)"
  cprobe -d vfs_read
}

test_a_program_in_another_mount_namespace() {
  mkdir hidden
  unshare -m sh -c "mount -t tmpfs none hidden && cp $FIB hidden && touch ready && exec sleep 300" &
  eventually test -e ready
  cprobe --target-ns $! -x "$PWD/hidden/fib" 'fib n'
  same "$(recorded probe_fib nsenter -m -t $! "$PWD/hidden/fib" 1)" "fib n=1"
  cprobe -d fib
}

run_tests "$@"
