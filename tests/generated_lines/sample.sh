#!/usr/bin/env bash
# `lines` on a few generated functions, against an interpreter, gcov and single-stepping.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
HERE=$ROOT/tests/generated_lines

check() {
  pass_engine_on
  "$HERE/with-probes" python3 -B "$HERE/check.py" --cprobe "$CPROBE" --functions 6 "$@"
}

test_c_by_gcc() { check --seed 1 gcc-{O0,O2,Os,lto}; }
test_c_by_clang() { check --seed 2 clang-{O0,O2,Os,lto}; }
test_cpp() { check --seed 3 g++-O2 clang++-O0; }
test_rust() { check --seed 4 rust-{debug,release}; }
# Here the heads of some loops begin with instructions of no line.
test_rust_loops() { check --seed 12 rust-debug; }
# Here a goto lands behind the first instruction of a line.
test_go_labels() { check --seed 3 --functions 12 go-debug; }
test_go() { check --seed 5 go-current; }

run_tests "$@"
