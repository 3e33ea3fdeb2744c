#!/usr/bin/env bash
# Whatever a site's variables are, the kernel takes the program that reads them.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_the_verifier_accepts_a_sample_of_sites() {
  cprobe trace -v --engine bpf -o events --file "$ROOT/build/sampled/$KERNEL.specs" -- true 2>messages
  has "$(<messages)" "Recording with the BPF engine"
  (($(grep -c '^Resolving' messages) >= 40))
}

run_tests "$@"
