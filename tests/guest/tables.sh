#!/usr/bin/env bash
# Counts and histograms of events in the kernel.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"

test_the_kernels_reads_by_path() {
  has "$(json '[.key[], .count, .sum]' trace --engine bpf 'vfs_read%return' --by 'path(file)' --hist '$retval' -- \
    dd if=/dev/zero of=/dev/null bs=77 count=1000 status=none)" '["/dev/zero",1000,77000]'
}

test_a_tracepoints_field() {
  has "$(json '[.key.count, .count]' trace -e syscalls:sys_enter_read --by count -- \
    dd if=/dev/zero of=/dev/null bs=77 count=1000 status=none)" '[77,1000]'
}

run_tests "$@"
