#!/usr/bin/env bash
# A member's name must single out one object that exists. The expected values are what the program prints.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/members/prog

test_a_base_that_is_inherited_twice_must_be_named() {
  refuses 1 "'x' is ambiguous" -x "$PROGRAM" -D 'look twice->x'
  refuses 1 "Write it as Base::x." -x "$PROGRAM" -D 'look twice->Base::x'
  refuses 1 "'x' is ambiguous" -x "$PROGRAM" -D 'look mixed->x'
  same "$(json '.fields[]' trace -x "$PROGRAM" 'look a=twice->Left::x b=twice->Right::x d=twice->total e=*seven' \
    -- "$PROGRAM")" "$("$PROGRAM" | sed -n 1p | cut -d ' ' -f 1,2,4,5)"
}

test_a_virtual_base_needs_no_name() {
  [[ ${ENGINE:-} != tracefs ]] || skip "a virtual base is at a computed address, which needs BPF"
  same "$(json '.fields[]' trace -x "$PROGRAM" 'look c=once->x' -- "$PROGRAM")" "$("$PROGRAM" | sed -n 1p | cut -d ' ' -f 3)"
}

test_an_empty_constant_has_no_payload() {
  refuses 1 "is $("$PROGRAM" | sed -n 2p)" -x "$PROGRAM" -D 'look *nothing'
}

run_tests "$@"
