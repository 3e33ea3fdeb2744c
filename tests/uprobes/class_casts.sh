#!/usr/bin/env bash
# A cast between C++ classes moves the pointer as the compiler's does, whose results the program prints.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
DOWN='down ((Box*)s)->w ((Box*)s)->tag ((Crate*)s)->depth again=(*(Box*)s).w'

test_casts_up_and_down_a_hierarchy() {
  [[ ${ENGINE:-} != tracefs ]] || skip "a virtual base is at an address that has to be computed"
  for program in "$CASES"/class_casts/{gcc,clang}; do
    shown=$(json '[.fields[]]' trace -x "$program" "$DOWN" \
      'up ((Shape*)c)->id ((Named*)c)->tag a=((Root*)d)->root b=((Root*)r)->root ((Diamond*)r)->own e=((Shape*)(Second*)t)->id' \
      'null a=(long)(Box*)s b=(long)(Right*)d c=(long)(Root*)d' -- "$program")
    same "$shown" "$(xargs <output)"
  done
}

test_a_downcast_is_one_of_the_kernels_fetches() {
  program=$CASES/class_casts/gcc
  shown=$(json '[.fields[]]' trace --engine tracefs -x "$program" "$DOWN" -- "$program")
  same "$shown" "$(head -n 1 output)"
  # w follows a vtable pointer and id in the Shape's own padding.
  has "$(cprobe -x "$program" -D 'down ((Box*)s)->w')" 'w=+12('
}

test_casts_that_the_compiler_refuses() {
  refuses 1 "several bases of the class Shape" -x "$CASES/class_casts/gcc" -D 'up ((Shape*)t)->id'
  refuses 1 "Root is a virtual base of Right" -x "$CASES/class_casts/gcc" -D 'up ((Right*)(Root*)d)->right'
}

run_tests "$@"
