#!/usr/bin/env bash
# why with --inside. Each mark of the program is an lseek that fails, and the program prints the
# marks that it makes during a call.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/inside/gcc

test_why_shows_only_the_failures_inside() {
  refuses 1 "a system call fails only after that has returned" why --btf --inside vfs_read -- "$PROGRAM" recursion
  refuses 2 "takes -x only as the target of --inside" why --btf -x "$PROGRAM" -- "$PROGRAM" recursion
  failures=$(json 'select(.syscall == "lseek").count' why --btf EBADF -x "$PROGRAM" --inside handle --save run.db -- "$PROGRAM" recursion)
  same "$failures" "$(wc -l <output)"
  has "$(cprobe report run.db 2>&1)" " -x $PROGRAM --inside handle -- "
}

run_tests "$@"
