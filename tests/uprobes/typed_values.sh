#!/usr/bin/env bash
# The values that casts, results and Fortran's arrays give. The programs' sources have the constants.
# shellcheck disable=SC2016 # $retval is cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
CASTS=$CASES/casts/prog

test_a_wide_cast_keeps_the_value() {
  same "$(json '.fields[]' trace -x "$CASTS" 'as_int%return $retval:s64' 'as_unsigned%return $retval:s64' \
    'as_byte%return $retval:s32' 'as_three%return $retval:u64' 'as_large%return $retval:s32' \
    'take big:s64 byte:s32 negative:s64 smalls[0]:u64' -- "$CASTS")" \
    "-5 4294967295 200 $((0x010203)) 9 4000000000 200 -3 7"
}

test_references_and_pointers_to_members() {
  same "$(json '.fields[]' trace -x "$CASTS" 'moved%return *$retval' 'same%return $retval.second' \
    'member%return $retval' 'take members[1]' -- "$CASTS")" "42 6 4 4"
}

test_fortran_arrays() {
  line=$(grep -n '! here' "$CASES/fortran/prog.f90" | cut -d : -f 1)
  for program in "$CASES"/fortran/prog{,_dwz}; do
    same "$(json '.fields[]' trace -x "$program" "prog.f90:$line plain plain[1] plain[4] shifted[-2] shifted[1] \
      grid[2][1] grid[1][3] cube[1][2][3] cube[0][1][4] one.sides one.sides[3] sized[3][1]" -- "$program")" \
      "[10,20,30,40] 10 40 -2 1 21 13 123 14 [200,300,400] 300 12"
  done
}

run_tests "$@"
