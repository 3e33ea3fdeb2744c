#!/usr/bin/env bash
# A spec is sought in the kernel and then in the command. The one that has its name gives the reason for a failure.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_a_command_does_not_hide_the_kernels_reason() {
  needs_debug_package
  for row in 'fs/namei.c:1|That line has no code' 'audit_getname:9999|That line has no code' \
    'audit_getname%return|always inlined' "vfs_raed count|Probe point 'vfs_raed' not found. Did you mean vfs_read"; do
    refuses 1 "${row#*|}" trace "${row%|*}" -- true
  done
  refuses 1 "That line has no code" trace fib.c:11 -- "$FIB"
}

run_tests "$@"
