#!/usr/bin/env bash
# After a tail call, a return can be missed or taken for another call's. The run must then say so.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/tail_calls/prog
RETURNS=(trace --engine bpf -x "$PROGRAM" 'outer%return $retval')

test_a_childs_return_is_in_the_table_or_reported() {
  counted=$(json .count "${RETURNS[@]}" --by '$comm' -- "$PROGRAM" fork)
  same "$(wc -l <output)" 2
  ((counted == 2)) || has "$(<messages)" "forked during 1 call of probe_prog:outer__return"
}

test_a_childs_return_that_meets_the_condition_is_shown_or_reported() {
  shown=$(json .pid "${RETURNS[@]}" --where '$retval == 0' -- "$PROGRAM" fork)
  same "$(grep -cx 0 output)" 1
  [[ $shown ]] || has "$(<messages)" "the child's return has no event"
}

test_a_return_that_may_be_another_calls_is_reported() {
  for mode in unwind forward; do
    shown=$(json .pid "${RETURNS[@]}" -- "$PROGRAM" $mode)
    same "$(<output)" ''
    if [[ $shown ]]; then
      has "$(<messages)" "1 return of probe_prog:outer__return may belong to another call"
    else
      has "$(<messages)" "1 ended without one"
    fi
  done
}

test_direct_calls_that_do_not_fork_need_no_note() {
  same "$(json '.fields[]' "${RETURNS[@]}" -- "$PROGRAM" plain)" "$(xargs <output)"
  same "$(xargs <output)" '7 7'
  lacks "$(<messages)" "forked during"
  lacks "$(<messages)" "another call"
}

run_tests "$@"
