#!/usr/bin/env bash
# $vars against gdb: a small sample of real software, and every line of each build of a fixture.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
PARITY=(python3 -B "$ROOT/tests/parity/parity.py")
export TEST_SECONDS=1200

# The comparison probes only copies of its subjects, so it may use this machine's own kernel.
compare() {
  set -- "${PARITY[@]}" compare --cprobe "$CPROBE" "$@"
  if "$ROOT/tests/host-can-probe"; then
    unshare --mount sh -c 'test -e /sys/kernel/tracing/trace || mount -t tracefs none /sys/kernel/tracing && exec "$@"' - "$@"
  else
    GUEST_FOLDERS=$PWD GUEST_SECONDS=1200 "$ROOT/fixtures/boot" 6.12 "$@"
  fi
}

# Choosing takes long, and is in vain if this is not cprobe.
before_test() { has "$(cprobe --version)" cprobe; }

test_no_wrong_value_in_real_software() {
  for subject in python libc cupt gofmt words; do "${PARITY[@]}" choose $subject $subject.sample --lines 25; done
  compare "$PWD"/*.sample
}

test_nothing_is_left_out_of_a_fixture_without_a_reason() {
  for program in $(builds debugger); do "${PARITY[@]}" choose "$program" "${program##*/}.sample"; done
  compare --excused "only at the function's entry|changed by a later statement|not stored yet" --at-least 75 "$PWD"/*.sample
}

run_tests "$@"
