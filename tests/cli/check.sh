#!/usr/bin/env bash
# Probe files, and cprobe check.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
FIB=$PROGRAMS/fib

test_a_table_of_spec_by_target() {
  printf 'fib:4 n\nmain argc\n' >probes
  exits 1 check probes -x "$FIB" -x "$PROGRAMS/leak" --json >results
  same "$(jq -c '[.spec, .ok]' results | tr -d '\n')" '["fib:4 n",true]["fib:4 n",false]["main argc",true]["main argc",true]'
  has "$(cprobe check probes -x "$FIB" 2>&1)" "1 site  fib.c:8: int sum = fib(n - 1) + fib(n - 2);"
}

test_how_a_file_was_saved_changes_nothing() {
  printf 'fib:4 n\nmain argc\n' >clean
  printf '\xef\xbb\xbf# comment\r\n\r\n  fib:4   n  # why\r\n\t\r\nmain\targc' >messy
  same "$(cprobe -x "$FIB" -D --file messy)" "$(cprobe -x "$FIB" -D --file clean)"
  same "$(cprobe -x "$FIB" -D --file clean | wc -l)" 2
  iconv -t UTF-16 clean >wide
  refuses 1 "UTF-16" check wide -x "$FIB"
}

test_errors_give_the_file_and_line() {
  printf 'fib\r\n\r\nfib:x\r\n' >probes
  refuses 1 "probes:3: Semantic error" -x "$FIB" -D --file probes
  has "$(exits 1 check probes -x "$FIB" 2>&1)" "probes:3: Semantic error"
  echo '# nothing' >empty
  refuses 1 "holds no specs" check empty -x "$FIB"
  refuses 1 "over the limit" check /dev/zero -x "$FIB"
}

test_a_bad_spec_does_not_fail_the_next() {
  printf 'fib:99999999999999999999999\nfib:4\n' >probes
  same "$(exits 1 check probes -x "$FIB" --json | jq .ok | xargs)" "false true"
}

test_stack_terms_are_taken_as_trace_takes_them() {
  printf 'fib/max-stack=3/\nfib:4 n/call-graph=fp,max-stack=2/\n' >probes
  same "$(cprobe check probes -x "$FIB" --json | jq -c '[.ok, .trace_only]' | xargs)" "[true,true] [true,true]"
  echo 'fib/max-stack=none/' >probes
  has "$(exits 1 check probes -x "$FIB" 2>&1)" max-stack
}

test_junit_is_well_formed() {
  printf 'fib n\n"a<&>b"\n' >probes
  exits 1 check probes -x "$FIB" --format junit >results.xml
  same "$(xmllint --xpath 'count(//testcase)' results.xml)" 2
  same "$(xmllint --xpath 'string(//testcase[failure]/@name)' results.xml)" '"a<&>b"'
}

test_a_file_that_many_units_include() {
  echo 'malloc.c:3300' >probes
  echo 'libc-lock.h:1' >>probes
  same "$(exits 1 check probes --json -x "$LIBC" | jq -c '[.spec, .sites > 0]' | tail -n 1)" '["libc-lock.h:1",false]'
}

run_tests "$@"
