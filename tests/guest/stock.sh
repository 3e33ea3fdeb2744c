#!/usr/bin/env bash
# A machine as it is installed: the kernel has its BTF, and no debug package.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
READ_77=(dd if=/dev/zero of=/dev/null bs=77 count=1 status=none)

test_members_and_results() {
  has "$(json '.fields | [.name, .ret]' trace "vfs_read%return name=file->f_path.dentry->d_name.name:string ret=\$retval" -- cat /etc/passwd)" \
    "[\"passwd\",$(wc -c </etc/passwd)] [\"passwd\",0]"
  same "$(grep -c 'inlined copies are not seen' messages)" 1
  same "$(json '.fields | keys | join(",")' trace "vfs_read \$params" --where 'count == 77' -- "${READ_77[@]}")" buf,count,file,pos
}

test_many_functions_share_a_link() {
  [[ ${ENGINE:-} != tracefs ]] || skip "only BPF has links"
  [[ $KERNEL == @(6.12|7.3) ]] || skip "this kernel has no multi-kprobe links"
  same "$(json 'select(.fields.count == 77) | [.event, .fields.pos]' trace 'vfs_read count pos=*pos' 'vfs_[fglms]*' \
    -- sh -c "grep -c . $T/kprobe_events; ${READ_77[*]}")" '["probe:vfs_read",0]'
  (($(<output) < 10))
}

test_many_returns_share_a_session() {
  [[ ${ENGINE:-} != tracefs ]] || skip "only BPF has links"
  [[ $KERNEL == 7.3 ]] || skip "this kernel has no sessions, or takes their open calls from a small pool"
  same "$(json 'select(.fields.count == 77) | [.event, .fields.retval, .fields.duration > 0]' \
    trace "vfs_read%return count retval=\$retval duration=\$duration" "ksys_read%return count retval=\$retval duration=\$duration" 'vfs_[fglms]*%return' \
    -- sh -c "grep -c . $T/kprobe_events; ${READ_77[*]}")" '["probe:vfs_read__return",77,true] ["probe:ksys_read__return",77,true]'
  (($(<output) < 10))
  lacks "$(<messages)" Warning
}

# mechanism_of SPEC...: the events of one read of 77 bytes, and what the kernel has on vfs_read meanwhile.
mechanism_of() {
  json 'select(.fields.count == 77) | [.fields[]]' trace "$@" -- sh -c "cat $T/enabled_functions $T/kprobe_events; ${READ_77[*]}"
  if grep -q '^[pr].*vfs_read' output; then echo kprobe; fi
  if grep -q bpf_trampoline output; then echo fentry; fi
}

needs_fentry() {
  [[ ${ENGINE:-} != tracefs ]] || skip "only BPF has fentry"
  [[ $KERNEL == @(6.1|6.12) ]] || skip "this kernel is too old for cprobe's fentry programs, or it preempts them"
}

test_fentry_stands_in_for_kprobes_where_the_values_allow() {
  needs_fentry
  same "$(mechanism_of "vfs_read%return count retval=\$retval at=*pos" 'ksys_read count fd')" $'[77,0] [77,77,0]\nfentry'
  has "$(cprobe trace -v vfs_read -- true 2>&1)" "It uses fentry"
  same "$(mechanism_of 'vfs_read count=%dx:u64')" $'[77]\nkprobe'
  same "$(mechanism_of 'vfs_read count' -g)" $'[77]\nkprobe'
}

test_a_kernel_that_preempts_keeps_kprobes() {
  needs_fentry
  echo full >/sys/kernel/debug/sched/preempt
  mechanism=$(mechanism_of 'vfs_read count') || true
  echo voluntary >/sys/kernel/debug/sched/preempt
  same "$mechanism" $'[77]\nkprobe'
}

# The helper that writes an event takes a spin lock, and this probe fires while it holds that.
test_a_function_that_the_probes_call_themselves() {
  needs_fentry
  same "$(json 'select(.fields.count == 77) | .fields.retval' trace "vfs_read%return count retval=\$retval" '_raw_spin_lock_irqsave%return' -- "${READ_77[@]}")" 77
  has "$(<messages)" 'the kernel missed'
}

test_a_function_that_a_trampoline_calls_keeps_its_kprobe() {
  needs_fentry
  (($(json .count trace '__rcu_read_lock%return' --by 1 -- cat $T/kprobe_events | cut -d ' ' -f 1) > 0))
  has "$(<output)" __rcu_read_lock
}

test_a_probe_that_is_added() {
  cprobe 'tcp_sendmsg size sk->sk_rcvbuf sk->sk_userlocks'
  # The kernel doubles the size, and notes with bit 1 that it was set.
  send='socket(S, 2, 1, 0); bind(S, pack("Sna4x8", 2, 0, "\x7f\0\0\1")); listen(S, 1); socket(C, 2, 1, 0);
    setsockopt(C, 1, 8, 5000); connect(C, getsockname(S)); send(C, "hello", 0)'
  has "$(recorded probe perl -e "$send")" "tcp_sendmsg size=5 sk_rcvbuf=10000 sk_userlocks="
  has "$(cprobe -l)" "(on tcp_sendmsg with size sk_rcvbuf sk_userlocks)"
  cprobe -d tcp_sendmsg
}

test_variables_types_and_check() {
  same "$(cprobe -V vfs_read --json | jq -r '.variables[].name' | sort | xargs)" "buf count file pos"
  has "$(cprobe -V --type 'struct sock')" "int sk_rcvbuf"
  printf '%s\n' 'vfs_read count' 'vfs_read file->nosuch' >probes
  same "$(exits 1 check probes --json | jq .ok | xargs)" "true false"
}

test_a_kernel_without_hooks_says_what_it_lacks() {
  ! grep -qx CONFIG_FPROBE=y "/boot/config-$(uname -r)" || skip "this kernel has them; tests/hooks uses them"
  refuses 1 CONFIG_FPROBE why -- true
  refuses 1 "The nearest way" graph --values vfs_read -- true
}

test_a_graph_by_the_tasks_name() {
  same "$(json '.comm' graph vfs_read --depth 1 --comm dd -- sh -c "cat /etc/passwd; ${READ_77[*]}" | tr ' ' '\n' | sort -u)" dd
}

test_what_needs_dwarf_says_so() {
  for spec in vfs_read:3 'vfs_read ret' fs/read_write.c:500; do
    refuses 1 "linux-image-$(uname -r)-dbg" -D "$spec"
  done
  refuses 1 DWARF -D audit_getname
}

test_btf_starts_no_download() {
  perl -e 'socket(S, 2, 1, 0); bind(S, pack("Sna4x8", 2, 8002, "\x7f\0\0\1")) or die; listen(S, 9); open(F, ">listening");
    while (accept(C, S)) { open(F, ">asked"); close(C) }' &
  eventually test -e listening
  export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
  has "$(cprobe -D 'vfs_read count')" count=
  test ! -e asked
  refuses 1 DWARF -D vfs_read:3
  test -e asked
}

test_notrace_functions_are_skipped() {
  cprobe -D '_raw_spin_*' -D '*sched_clock*' >definitions 2>said
  has "$(<said)" "skip it"
  while read -r line; do echo "$line" >>$T/kprobe_events; done <definitions
  : >$T/kprobe_events
  refuses 1 "is a notrace function" ftrace_regex_open
}

test_a_modules_functions_and_types() {
  modprobe dummy numdummies=0
  if [[ -e /sys/kernel/btf/dummy ]]; then
    same "$(json .fields.mtu trace 'dummy_dev_ini? dev->mtu' -- ip link add stock0 mtu 1234 type dummy)" 1234
  else
    refuses 1 "needs DWARF" -D 'dummy_dev_ini? dev->mtu'
    same "$(json .event trace 'dummy_dev_ini?' -- ip link add stock0 type dummy)" probe:dummy_dev_init
  fi
  has "$(cprobe -F 'dummy_dev*')" dummy_dev_init
  rmmod dummy
}

test_a_name_that_the_kernel_and_a_module_share() {
  modprobe -a tun nbd
  name=$(awk 'NF == 1 { own[$1] } NF == 2 { modules[$1] } END { for (name in modules) if (name in own && name ~ /_show$/) print name }' \
    $T/available_filter_functions | sort | sed -n 1p | grep .)
  cprobe "$name"
  same "$(wc -l <$T/kprobe_events)" "$(grep -c "^$name\b" $T/available_filter_functions)"
  grep -q " \w*:$name" $T/kprobe_events
  grep -Eq " _s?text\+" $T/kprobe_events
  : >$T/kprobe_events
  rmmod tun nbd
}

run_tests "$@"
