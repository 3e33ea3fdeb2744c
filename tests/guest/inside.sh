#!/usr/bin/env bash
# --inside in the kernel, with only BTF. Each mark of the programs is an lseek that fails, and they
# print the marks that they make during a call.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
INSIDE=$CASES/inside
PROGRAM=$INSIDE/gcc

needs_bpf() { [[ ${ENGINE:-bpf} == bpf ]] || skip "--inside needs the BPF engine"; }

test_system_calls_inside_a_programs_function() {
  needs_bpf
  marks=$(json '.fields.offset' trace 'syscall:lseek offset' --inside handle -- "$PROGRAM" handle)
  has "$marks" ' '
  same "$marks" "$(xargs <output)"
  refuses 1 "Only the kernel and its modules were searched" trace syscall:lseek --inside handle_request_of_a_server --duration 1
}

test_kernel_functions_inside_a_goroutine() {
  needs_bpf
  counted=$(json '"\(.key[]) \(.count)"' trace __x64_sys_lseek --by '$function' --inside main.handle -- "$INSIDE/go-current" all)
  same "$counted" "__x64_sys_lseek $(wc -l <output)"
}

# dd's writes call rw_verify_area too.
test_inside_a_kernel_function() {
  needs_bpf
  shown=$(json '.fields.count' trace 'rw_verify_area count' 'vfs_read%return count' --inside vfs_read --where 'count == 77' -- \
    dd if=/dev/zero of=/dev/null bs=77 count=2)
  same "$shown" '77 77 77 77'
}

# Loopback packets are received in a softirq on the sending thread, before sendto() returns.
test_interrupts_are_not_inside() {
  needs_bpf
  local events=(-e 'net:net_dev_queue,net:netif_receive_skb')
  shown=$(json .event trace "${events[@]}" --inside send_packet -- "$PROGRAM" packet)
  if [[ $KERNEL == 5.10 ]]; then
    has "$(<messages)" "--inside cannot recognize interrupts on this kernel"
    return
  fi
  same "$shown" net:net_dev_queue
  same "$(json .event trace "${events[@]}" --inside net_rx_action -- "$PROGRAM" packet)" net:netif_receive_skb
}

# The last run makes three marks that it does not print. A hook on the kernel's handlers of kprobes would lose the
# kretprobe on ksys_lseek, and the writes after it would then seem to be inside.
test_graph_inside_a_function() {
  needs_bpf
  [[ $KERNEL != 5.10 && $KERNEL != 6.1 ]] || {
    refuses 1 "graph --inside needs BPF's multi-kprobe links" graph vfs_write --inside handle -- "$PROGRAM" recursion
    return
  }
  local roots='select(.event == "call").function | select(test("lseek|write"))'
  shown=$(json "$roots" graph __x64_sys_lseek --depth 1 --inside handle -- "$PROGRAM" recursion)
  same "$shown" "$(sed 's/.*/__x64_sys_lseek/' output | xargs)"
  shown=$(json "$roots" graph ksys_lseek vfs_write '*_handler*' --depth 1 --inside ksys_lseek -- "$PROGRAM" tail)
  same "$shown" "$(yes ksys_lseek | head -n $(($(wc -l <output) + 3)) | xargs)"
}

test_a_program_never_runs_inside_the_kernel() {
  refuses 1 "no code of a program runs during its calls" calls --engine bpf --inside vfs_read -- "$PROGRAM" tail
}

run_tests "$@"
