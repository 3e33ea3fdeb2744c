#!/usr/bin/env bash
# Questions about programs and a module.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

table_head "Programs and modules"
versus "libc, compressed debug file" '@<' -x "$LIBC" -V __libc_malloc
versus "python3.11-dbg" '^p:' -x /usr/bin/python3.11d -D 'PyDict_SetItem key'
versus "xfs.ko" '@<' -m "$(find "$KERNELS/6.1/root/usr/lib/debug" -name xfs.ko)" -V xfs_file_read_iter
ROUNDS=15 versus "a tiny program" '^p:' -x "$PROGRAMS/fib" -D 'fib n'
