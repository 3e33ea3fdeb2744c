#!/usr/bin/env bash
# The lines that calls run in the kernel.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_the_test_that_fails_in_the_kernel() {
  json . lines -s "$SOURCE" do_sigaction --depth 1 --where '$retval < 0' -- "$PROGRAMS/failing" sigaction >/dev/null
  same "$(jq -c 'select(.event != "line") | .value_label // .fields.sig' events.json | xargs)" "9 -EINVAL 9 -EINVAL 9 -EINVAL"
  same "$(grep -c 'sig_kernel_only(sig)' events.json) $(matching -c spin_lock_irq events.json)" "3 0"
}

run_tests "$@"
