#!/usr/bin/env bash
# Generated programs print their own arguments and results, and cprobe must show each as that, or as unknown.
# With SEEDS=FIRST-LAST and FUNCTIONS, each language gets those programs. The figures are appended to $FIGURES.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
HERE=$ROOT/tests/generated

check_language() { # language, seeds that take each of its builds once
  pass_engine_on
  "$HERE/build.py" programs "$1" "${SEEDS:-$2}" "${FUNCTIONS:-30}"
  "$HERE/record" programs/*
  "$HERE/check.py" programs/* | tee -a "${FIGURES:-/dev/null}"
}

test_c() { check_language c 1-8; }
test_cpp() { check_language c++ 1-8; }
test_rust() { check_language rust 1-4; }
test_go() { check_language go 1-4; }

run_tests "$@"
