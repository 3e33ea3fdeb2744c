#!/usr/bin/env bash
# Lines go by the machine code: whatever the source says, and wherever the compiler has put a body.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
CONTROL=$CASES/control

number_of() { grep -n -m 1 -F "$2" "$CONTROL/$1" | cut -d: -f1; }
BRIEF='select(.event == "line") | "\(.line)\(.fields | del(.alias) | to_entries | map(":\(.key)=\(.value)") | join(""))"'

test_indentation_and_comments_decide_nothing() {
  first=$(number_of indented.c 'int err = 0') program=$CONTROL/indented-gcc-O0
  same "$(json "$BRIEF" lines -x "$program" verify -- "$program")" \
    "$first:err=0 $((first + 1)) $((first + 3)):err=2 $((first + 4)):count=5 $((first + 5)) $((first + 6)) $((first + 7)):count=7 $((first + 8)) $((first + 9))"
}

test_edited_text_changes_no_line_and_draws_a_warning() {
  mkdir edited
  { echo && sed 's/^\t*//; s/err = /other = /' "$CONTROL/indented.c"; } >edited/indented.c
  for program in "$CONTROL"/indented-{gcc-O2,clang-O0}; do
    before=$(json 'select(.line) | [.line, .fields, .ambiguous]' lines -x "$program" twice_if_odd -- "$program")
    lacks "$(<messages)" "may not match"
    same "$(json 'select(.line) | [.line, .fields, .ambiguous]' lines -s edited -x "$program" twice_if_odd -- "$program")" "$before"
    has "$(<messages)" "may not match"
  done
}

test_a_change_that_no_line_shows_is_put_between_two() {
  test_line=$(number_of indented.c 'number & 1') program=$CONTROL/indented-gcc-O2
  # The assignment has become a conditional move, and has no statement of its own.
  has "$(objdump -d --disassemble=twice_if_odd "$program")" cmov
  same "$(json 'select(.fields.result == 42), (.between[]? | [.from, .to, .fields.result])' lines -x "$program" twice_if_odd -- "$program")" \
    "[$test_line,$((test_line + 2)),42]"
  has "$(cprobe lines -x "$program" twice_if_odd -- "$program")" "result=42 (between lines $test_line and $((test_line + 2)))"
}

test_an_unrolled_loop_is_counted_right_or_draws_a_warning() {
  body=$(number_of unrolled.c 'sink = i;')
  for program in "$CONTROL"/unrolled-{gcc-O2,clang-O0}; do
    same "$(json .event trace -x "$program" "unrolled.c:$body" put -- "$program" | wc -w)" $((2 * $(<output)))
    lacks "$(<messages)" unrolled\ loop
  done
  program=$CONTROL/unrolled-clang-O2
  for point in "unrolled.c:$body" put; do
    hits=$(json .event trace -x "$program" "$point" -- "$program" | wc -w)
    ((hits == $(<output))) || has "$(<messages)" "unrolled loop"
  done
  count=$(json "select(.line == $body) | .count" lines -x "$program" fill --summary -- "$program")
  ((count == $(<output))) || has "$(<messages)" "lines $((body - 1)), $body is repeated"
  lacks "$(cprobe -x "$program" -D "unrolled.c:$((body + 1))" 2>&1)" "unrolled loop"
}

test_a_line_that_unrolling_left_only_in_the_remainder_draws_a_warning() {
  program=$CONTROL/unrolled-clang-O2 condition=$(number_of unrolled.c 'if (i & 1)')
  count=$(json "select(.line == $condition) | .count" lines -x "$program" alternate --summary -- "$program")
  ((count == $(<output))) || [[ $(<messages) =~ lines\ [0-9,\ ]*$condition.*unrolled\ loop ]] || fail "$count hits: $(<messages)"
}

test_a_vectorized_loop_is_counted_right_or_draws_a_warning() {
  body=$(number_of unrolled.c 'cells[i] += amount')
  for program in "$CONTROL"/unrolled-{gcc,clang}-O2; do
    hits=$(json .event trace -x "$program" "unrolled.c:$body" -- "$program" | wc -w)
    ((hits == 64)) || has "$(<messages)" "vectorized"
  done
}

test_a_constant_of_one_path_is_not_shown_where_paths_join() {
  program=$CONTROL/unrolled-gcc-O2
  values=$(json '.fields.total, .between[]?.fields.total | values' lines -x "$program" sum_of -- "$program")
  same "${values##* }" $((37 * $(<output)))
}

test_saved_registers_are_no_sign_of_unrolling() {
  text=$(cprobe -x "$CONTROL/unrolled-clang-O2" -D 'saves_registers;*' 2>&1)
  has "$text" /saves_registers
  lacks "$text" "unrolled loop"
}

# gcc's function that destroys a coroutine only jumps to the one that resumes it.
test_destroying_a_coroutine_is_at_most_one_resume() {
  for program in "$CONTROL"/coroutine-{gcc,clang}-O{0,2}; do
    text=$(cprobe lines -x "$program" squares -- "$program")
    lacks "$text" unwound
    lacks "$text" _Coro_
    # The program resumes it after each number and once more, and then destroys it. gcc also resumes it in the call.
    (($(grep -c '^squares.*resumed' <<<"$text") <= $(grep -c '^[0-9]' <<<"$text") + 2)) || fail "$text"
  done
}

test_a_coroutine_is_called_once_and_has_its_lines() {
  head=$(number_of coroutine.cc 'Numbers squares(') body=$(number_of coroutine.cc 'note(i * i)')
  for program in "$CONTROL"/coroutine-{gcc,clang}-O{0,2}; do
    same "$(json '.fields.from // "turn"' trace -x "$program" 'squares from' "squares:$((body - head))" -- "$program")" \
      "5 $(sed 's/.*/turn/' output | xargs)"
    same "$(json "select(.line == $head or .line == $body) | .count" lines -x "$program" squares --summary -- "$program")" "1 $(wc -l <output)"
  done
  program=$CONTROL/coroutine-gcc-O0
  same "$(json .event trace -x "$program" "squares:$((body + 1 - head))" -- "$program" | wc -w)" "$(wc -l <output)"
  has "$(cprobe lines -x "$program" squares -- "$program")" "squares(...) { /* resumed */"
}

test_loops_on_one_line_count_each_turn() {
  for program in "$CONTROL"/short_loops-{gcc,clang}; do
    same "$(json 'select(.text // "" | test("counted")) | "\(.line):\(.count)"' lines -x "$program" loops --summary -- "$program")" \
      "$(awk -F: '/counted/ { print $2 + 0 ":" $1 + 0 }' "$CONTROL/short_loops.c.gcov" | xargs)"
  done
}

test_a_variable_length_array_is_no_sign_of_an_optimizer() {
  program=$CONTROL/short_loops-clang
  same "$(json 'select(.event == "return") | .value' lines -x "$program" first_of -- "$program") $(<messages)" "$(<output) "
}

# chosen PROGRAM FUNCTION CONDITION: the calls, and then each value that `i` is given.
chosen() {
  json 'if .event == "call" then .fields.from else .fields.i, .between[]?.fields.i end // empty' lines -x "$1" "$2" --where "$3" -- "$1"
}

test_where_chooses_a_coroutines_resumes_by_its_parameters() {
  same "$(chosen "$CONTROL/futures" steps 'from == 50') $(<messages)" "50 $(grep '^5.' output | xargs) "
  for program in "$CONTROL"/coroutine-{gcc,clang}-O0; do
    has "$(chosen "$program" squares 'from == 5')" "5 5 6 7"
    same "$(<messages)" ""
    same "$(chosen "$program" squares 'from != 5')" ""
  done
}

test_resumes_that_where_cannot_judge_draw_a_warning() {
  same "$(chosen "$CONTROL/coroutine-clang-O0" squares '$retval.handle._M_fr_ptr != 0')" 5
  has "$(<messages)" "those resumes and their lines are left out"
}

test_where_chooses_resumes_by_their_duration() {
  [[ ${ENGINE:-} != tracefs ]] || skip "only BPF saves the time of an entry"
  same "$(chosen "$CONTROL/futures" steps '$duration > 0')" "5 50 $(xargs <output)"
  lacks "$(<messages)" "left out"
}

test_a_resume_has_no_result_in_cpp() {
  program=$CONTROL/coroutine-clang-O0
  same "$(json 'select(.event == "return" and .resumed) | .value' lines -x "$program" squares -- "$program" | tr ' ' '\n' | sort -u)" null
}

test_the_body_of_a_range_over_func_loop() {
  program=$CONTROL/ranges head=$(number_of ranges.go 'func walk')
  "$program" 2>printed
  same "$(json '.text // empty | capture("note\\(\"(?<what>.*)\"").what' lines -x "$program" main.walk --depth 1 -- "$program")" "$(xargs <printed)"
  for what in inlined inner; do
    point=main.walk:$(($(number_of ranges.go "\"$what\"") - head))
    same "$(json .event trace -x "$program" "$point" -- "$program" | wc -w)" "$(grep -c $what printed)"
  done
}

run_tests "$@"
