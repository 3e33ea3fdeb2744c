#!/usr/bin/env bash
# Texts with escapes, and qualified enumerators, in conditions. An id counts the program's calls.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/literals/prog

ids() { json .fields.id trace -x "$PROGRAM" "$1" --where "$2" -- "$PROGRAM"; } # spec, condition
said() { ids 'say id s=s:string first' "$1"; }

test_a_text_has_the_escapes_of_c() {
  same "$(said 's == "hi\n" || s == "a\\b" || s == "\x41" || s == "q\"r" || s == "\1a" || s == "caf\u00e9"')" "0 2 4 5 9 11"
  same "$(said "s != \"hi\\n\" && id < 2 || s == 'it\\'s \"so\"' || first == '\\135' || first == '\\x01'")" "1 6 9 13"
  refuses 1 "'\\d' is not an escape" trace -x "$PROGRAM" 'say s=s:string' --where 's == "a\d"' -- "$PROGRAM"
}

test_each_text_is_found_as_it_was_printed() {
  local condition
  cprobe trace -o events -x "$PROGRAM" 'say id s=s:string' -- "$PROGRAM"
  condition=$(sed -E 's/.* id=([0-9]+) s=(.*)/id == \1 \&\& s == \2 ||/' events)
  same "$(said "$condition id < 0")" "$(seq -s ' ' 0 14)"
}

test_a_text_cannot_add_to_the_kernels_filter() {
  same "$(said 's == "x\" || id > 0 || s == \""')" 12
}

test_an_escape_in_a_glob_is_one_plain_character() {
  same "$(said 's ~ "*\n" || s ~ "a\*" || s ~ "*\\"')" "0 7 14"
  same "$(said 's ~ "a\x2a" || s ~ "a\\?" || s ~ "[\]z]" || s ~ "[[:upper:]]"')" "2 4 7 13"
}

test_a_counted_text_may_hold_zeros() {
  [[ ${ENGINE:-} != tracefs ]] || skip "str() needs BPF"
  same "$(ids 'counted id' 'str(s, length) == "a\x00b"')" 0
  same "$(ids 'counted id' 'str(s, length) ~ "a?c"')" 1
  refuses 1 "A glob cannot hold a zero byte" trace -x "$PROGRAM" counted --where 'str(s, length) ~ "a\0*"' -- "$PROGRAM"
}

test_a_key_may_have_quotes_and_commas_in_a_text() {
  same "$(json '[.key[], .count]' trace -x "$PROGRAM" 'say id' --by "first == '\"',first == ',',id > 99" -- "$PROGRAM")" '[0,0,0,15]'
}

test_qualified_enumerators() {
  local spec='pick id unit other plain state'
  for PROGRAM in "$CASES"/literals/{prog,clang}; do
    same "$(ids "$spec" 'unit == Unit::B && disk::Unit::B == other && plain == disk::HIGH && plain > disk::Plain::LOW &&
      state == disk::Drive::State::IDLE && state == Alias::IDLE && Alias::BUSY != state && id == (int)::Unit::B')" 1
    same "$(ids 'inside id unit' 'unit == Unit::B && (int)Unit::B == 5 && (int)::Unit::B == 1')" 1
  done
  refuses 1 "names 'Other::B'" trace -x "$PROGRAM" "$spec" --where 'unit == Other::B' -- "$PROGRAM"
  refuses 1 "names 'disk::C'" trace -x "$PROGRAM" "$spec" --where 'other == disk::C' -- "$PROGRAM"
}

run_tests "$@"
