#!/usr/bin/env bash
# Expressions in the kernel, from its BTF alone.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and perl's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
unset ENGINE
CONNECT=(perl -e 'socket(S, 2, 1, 0); connect(S, pack("Sna4x8", 2, 9, "\x7f\0\0\x09")); exit 0')

test_casts_to_the_kernels_types() {
  same "$(json '[.fields[], .labels.sin_port]' trace 'tcp_v4_connect cwnd=((struct tcp_sock *)sk)->snd_cwnd
    to=((struct sockaddr_in *)uaddr)->sin_addr.s_addr:ipv4 ((struct sockaddr_in*)uaddr)->sin_port' -- "${CONNECT[@]}")" \
    '[10,"127.0.0.9",2304,"9"]'
}

test_a_path_a_struct_and_the_current_task() {
  mkdir -p inner
  mount -t tmpfs none inner
  head -c 9000 /dev/zero >inner/large
  head -c 100 /dev/zero >inner/small
  found_paths=$(json '.fields | [.path, .parent, (.f_ra | has("prev_pos"))]' trace \
    'vfs_read path(file) file->f_ra parent=$current->real_parent->comm' --where 'count > 4096 && file->f_inode->i_size > count' -- \
    sh -c 'for name in large small; do dd if=inner/$name of=/dev/null bs=5000 count=1 status=none; done; true') || true
  umount inner
  same "$found_paths" "[\"$PWD/inner/large\",\"sh\",true]"
}

test_a_list_of_the_kernel() {
  [[ $KERNEL != 5.10 ]] || skip "walks need Linux 6.0"
  children=$(json '.fields.pids' trace 'do_sys_openat2 pids=list(&$current->children, struct task_struct, sibling)->pid' \
    --where 'filename == "/dev/zero"' -- sh -c 'for _ in 1 2 3; do sleep 9 & all="$all $!"; done; echo $all; : </dev/zero; kill $all')
  same "$children" "[$(tr ' ' , <output)]"
}

test_errors_by_name_and_memory_at_the_return() {
  spec='vfs_statx%return size=at_return(stat->size) $retval:errno'
  has "$(json '.fields.arg2' trace "$spec" --where '$retval == -ENOENT || $duration > 1000000' -- sh -c 'test -e /no/such; true')" -ENOENT
  head -c 4321 /dev/zero >sized
  same "$(json '.fields.size' trace "$spec" --where '$retval == 0 && size == 4321' -- sh -c 'test -e sized')" 4321
}

test_an_error_pointer() {
  opener=$(grep -owE 'do_filp_open|do_file_open' /proc/kallsyms | head -n 1)
  has "$(STATUS=1 json '.labels.ret' trace "$opener%return ret=\$retval" --where 'IS_ERR(ret)' -- cat /no/such)" -ENOENT
  has "$(cprobe trace "$opener%return ret=\$retval" --where 'ret < 0' -- true 2>&1)" "write IS_ERR(p)"
}

test_a_tracepoints_fields_are_as_its_format_prints_them() {
  has "$(cprobe trace -e kmem:kmalloc -- cat /proc/self/status)" "gfp_flags=GFP_KERNEL"
  [[ $KERNEL == 5.10 ]] || has "$(json '.labels.reason' trace -e skb:kfree_skb -- "${CONNECT[@]}")" NO_SOCKET
}

test_tasks_are_chosen_by_name() {
  cp /bin/dd other
  for engine in bpf tracefs; do
    same "$(json .comm trace --engine $engine -a --comm other 'vfs_read count' --where 'count == 77' -- \
      sh -c 'for program in dd ./other; do $program if=/dev/zero of=/dev/null bs=77 count=1 status=none; done')" other
  done
}

test_tasks_are_chosen_by_cgroup() {
  mkdir groups
  mount -t cgroup2 none groups
  # As an init system would. Until some controller is enabled, perf's is not either.
  echo +pids >groups/cgroup.subtree_control
  mkdir -p groups/chosen/inner
  counts=$(for engine in "" tracefs; do
    json .fields.count trace ${engine:+--engine $engine} -a --cgroup groups/chosen 'vfs_read count' --where 'count == 77 || count == 78' -- sh -c \
      'dd if=/dev/zero of=/dev/null bs=77 count=1; echo $$ >groups/chosen/inner/cgroup.procs; dd if=/dev/zero of=/dev/null bs=78 count=1'
  done) || true
  rmdir groups/chosen{/inner,}
  umount groups
  same "$(xargs <<<"$counts")" "78 78"
}

test_a_cast_that_reduces_to_a_fetch_is_added() {
  cprobe 'tcp_v4_connect cwnd=((struct tcp_sock *)sk)->snd_cwnd'
  same "$(recorded probe "${CONNECT[@]}")" "tcp_v4_connect cwnd=10"
  cprobe -d tcp_v4_connect
  refuses 1 "cprobe trace" 'vfs_read path(file)'
}

run_tests "$@"
