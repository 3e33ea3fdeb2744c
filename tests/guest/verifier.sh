#!/usr/bin/env bash
# BPF programs for what only the kernel's DWARF describes.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_the_verifier_accepts_a_sample_of_sites() {
  needs_debug_package
  cprobe trace -v --engine bpf -o events --file "$ROOT/build/sampled/$KERNEL.specs" -- true 2>messages
  has "$(<messages)" "Recording with the BPF engine"
  (($(grep -c '^Resolving' messages) >= 40))
}

test_a_per_cpu_variable() {
  needs_debug_package
  for cpu in 0 1; do
    same "$(json .fields.cpu trace --engine bpf 'vfs_read runqueues.cpu' --where 'count == 77' -- \
      taskset -c $cpu dd if=/dev/zero of=/dev/null bs=77 count=1 status=none)" $cpu
  done
}

run_tests "$@"
