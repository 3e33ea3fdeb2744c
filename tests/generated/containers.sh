#!/usr/bin/env bash
# Generated programs hold random containers, and cprobe must show each in full.
# With SEEDS=FIRST-LAST and FUNCTIONS, each language gets those programs. The figures are appended to $FIGURES.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

check() { # options, language, seeds, builds
  CPROBE=$CPROBE python3 -B "$ROOT/tests/generated/check_containers.py" ${1:+"$1"} programs "$2" "${SEEDS:-$3}" "${FUNCTIONS:-18}" "${@:4}" |
    tee -a "${FIGURES:-/dev/null}"
}

# gdb has no printers for libc++, and Debian's delve does not know the current Go's maps.
test_cpp_against_gdb() { check --debugger c++ 1 gcc.O0; }
test_cpp_optimized() { check '' c++ 2-3 libc++.O1 gcc.O2; }
test_rust_against_gdb() { check --debugger rust 1 debug; }
test_rust_optimized() { check '' rust 2 release; }
test_go_against_delve() { check --debugger go 1 old.unoptimized; }
test_go_current() { check '' go 2-3 current; }

run_tests "$@"
