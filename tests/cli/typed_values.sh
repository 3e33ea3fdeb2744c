#!/usr/bin/env bash
# Casts, results, arrays and enumerators: what is read, and what is refused. tests/uprobes/typed_values.sh has the values.
# shellcheck disable=SC2016 # $retval is cprobe's
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
CASTS=$CASES/casts/prog

# fetches PROGRAM SPEC: the arguments of its definition.
fetches() { cprobe -x "$1" -D "$2" 2>/dev/null | cut -d ' ' -f 3-; }

test_a_dropped_result_is_refused_whatever_the_cast() {
  has "$(nm "$PROGRAMS/optimizer-gcc")" unheeded.isra
  for fetch in '$retval'{,:s32,:x64,:u,:string,:char,:b4@0/32} '+0($retval):u8'; do
    refuses 1 "may be optimized out" -x "$PROGRAMS/optimizer-gcc" -D "unheeded%return $fetch"
  done
  same "$(fetches "$PROGRAMS/optimizer-gcc" 'heeded%return r=$retval:s32')" 'r=$retval:s32'
  same "$(fetches "$PROGRAMS/optimizer-gcc" 'unheeded%return r=%ax:s32')" 'r=%ax:s32'
  refuses 1 "It is void" -x "$CASTS" -D 'take%return +0($retval):u8'
}

test_a_cast_is_never_wider_than_the_result() {
  same "$(fetches "$CASTS" 'as_int%return a=$retval:s64 b=$retval:x c=$retval:s16')" 'a=$retval:s32 b=$retval:x32 c=$retval:s16'
  same "$(fetches "$CASTS" 'as_byte%return a=$retval:s32 b=$retval:s8')" 'a=$retval:u8 b=$retval:s8'
  refuses 1 "outside the value, which has 32" -x "$CASTS" -D 'as_int%return $retval:b8@30/64'
  refuses 1 "too small to be an address" -x "$CASTS" -D 'as_int%return $retval:string'
}

test_a_cast_is_never_wider_than_the_variable() {
  same "$(fetches "$CASTS" 'take a=big:s64 b=big:s32 c=negative:s64')" 'a=%di:u32 b=%di:s32 c=%dx:s32'
  has "$(fetches "$CASTS" 'take smalls[0]:u64')" ":u16"
  refuses 1 "outside the value, which has 8" -x "$CASTS" -D 'take byte:b4@8/32'
}

# The operand is masked to 32 bits, so the shift's width makes no difference.
test_a_shift_that_has_one_meaning_is_a_bitfield() {
  has "$(fetches "$PROGRAMS/debugger/clang-O2" "debugger.c:$(grep -n 'shifted = state >> 3' "$ROOT/fixtures/programs/debugger.c" | cut -d: -f1) shifted")" ":b29@3/64"
}

test_references_and_pointers_to_members_are_not_void() {
  for function in moved member method nothing; do
    same "$(fetches "$CASTS" "$function%return r=\$retval:x64")" 'r=$retval:x64'
  done
  has "$(cprobe -x "$CASTS" -V take --externs)" $'int Pair::*[]\tmembers'
}

test_fortran_arrays_that_cannot_be_read_are_refused() {
  line=$(grep -n '! here' "$CASES/fortran/prog.f90" | cut -d : -f 1)
  for program in "$CASES"/fortran/prog{,_dwarf4,_dwz}; do
    has "$(fetches "$program" "prog.f90:$line plain")" ":s32[4]"
    for outside in 'plain[0]' 'plain[5]' 'shifted[-3]' 'shifted[2]' 'grid[3][1]' 'one.sides[1]'; do
      refuses 1 "is outside" -x "$program" -D "prog.f90:$line $outside"
    done
    for described in 'assumed[1]' 'assumed[2]' 'grown[1]' 'grown:s32' 'grown:s32[3]' '*grown'; do
      refuses 1 "only at run time" -x "$program" -D "prog.f90:$line $described"
    done
    refuses 1 "stored by columns" -x "$program" -D "prog.f90:$line grid[1]"
    refuses 1 "not fixed" -x "$program" -D "prog.f90:$line sized[1][2]"
    refuses 1 "which cprobe cannot show" -x "$program" -D "prog.f90:$line word"
  done
}

# constants PROGRAM SPEC: each argument's constant, or "memory".
constants() { fetches "$@" | sed -E 's/\w+=\\([0-9]+):\w+/\1/g; s/\w+=[^ ]+/memory/g'; }

test_an_enumerator_hides_a_global() {
  for program in "$CASES"/enumerators/prog_*; do
    same "$program $(constants "$program" 'Box::method own named inherited scoped ::own')" "$program 10 20 30 memory memory"
    same "$program $(constants "$program" 'Box::function own named inherited')" "$program 10 20 30"
    same "$program $(constants "$program" 'lift outer shared')" "$program 40 50"
    same "$program $(constants "$program" 'within spaced')" "$program 60"
    same "$program $(constants "$program" 'nearer spaced')" "$program memory"
    same "$program $(constants "$program" 'with_local:3 local')" "$program 70"
    same "$program $(constants "$program" 'outside own spaced local')" "$program memory memory memory"
  done
}

test_a_location_that_ends_where_paths_join_is_not_trusted() {
  line=$(grep -n 'where the other way comes back' "$ROOT/fixtures/programs/optimizer.c" | cut -d: -f1)
  same "$(fetches "$PROGRAMS/optimizer-gcc" "optimizer.c:$((line - 1)) from")" 'from=%di:x64'
  refuses 1 "only one of the paths" -x "$PROGRAMS/optimizer-gcc" -D "optimizer.c:$line from"
}

test_a_register_that_no_path_changes_is_trusted_where_they_join() {
  same "$(fetches "$PROGRAMS/optimizer-gcc" 'is_odd number')" 'number=%di:s32'
}

run_tests "$@"
