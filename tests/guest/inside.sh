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

test_kernel_events_inside_a_programs_function() {
  needs_bpf
  marks=$(json '.fields.offset' trace -e syscalls:sys_enter_lseek --where 'fd > 99' --inside handle -- "$PROGRAM" handle)
  has "$marks" ' '
  same "$marks" "$(xargs <output)"
}

test_kernel_events_inside_a_goroutine() {
  needs_bpf
  counted=$(json .count trace __x64_sys_lseek --by '$pid' --inside main.handle -- "$INSIDE/go-current" all)
  same "$counted" "$(wc -l <output)"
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
  same "$(json .event trace "${events[@]}" --inside send_packet -- "$PROGRAM" packet)" net:net_dev_queue
  same "$(json .event trace "${events[@]}" --inside net_rx_action -- "$PROGRAM" packet)" net:netif_receive_skb
}

test_graph_and_why_inside_a_programs_function() {
  needs_bpf
  roots=$(json 'select(.event == "call").function' graph __x64_sys_lseek --depth 1 --inside handle -- "$PROGRAM" recursion)
  same "$(wc -w <<<"$roots")" "$(wc -l <output)"
  failures=$(json 'select(.syscall == "lseek").count' why EBADF --inside handle -- "$PROGRAM" recursion)
  same "$failures" "$(wc -l <output)"
}

test_a_program_never_runs_inside_the_kernel() {
  refuses 1 "no code of a program runs during its calls" calls --engine bpf --inside vfs_read -- "$PROGRAM" tail
}

run_tests "$@"
