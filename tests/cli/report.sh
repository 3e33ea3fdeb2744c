#!/usr/bin/env bash
# cprobe report on a recording in each format version, and on files that it cannot read.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
KEPT=$CASES/saved/version-1

before_test() { cp "$KEPT.db" run.db; }

test_version_1_prints_what_its_run_printed() {
  cprobe report run.db 2>messages | diff "$KEPT.txt" -
  has "$(<messages)" "was killed by SIGSEGV"
}

test_version_2_prints_what_its_run_printed() {
  cprobe report "$CASES/saved/version-2.db" 2>messages | diff "$CASES/saved/version-2.txt" -
  has "$(<messages)" "3 closing hits had no opening"
}

test_version_3_prints_what_its_run_printed() {
  cprobe report "$CASES/saved/version-3.db" | diff "$CASES/saved/version-3.txt" -
}

test_pprof_has_the_calls_and_their_times() {
  cprobe report run.db --format pprof -o profile
  of_deposit() { go tool pprof -top -nodefraction=0 "$@" profile | awk '$NF == "deposit" { print $1 }'; }
  same "$(of_deposit -sample_index=calls)" "$(grep -c 'deposit(' "$KEPT.txt")"
  same "$(of_deposit -sample_index=time -unit=ns)" "$(awk '/deposit\(/ { sum += $1 * 1000 } END { printf "%.0fns", sum }' "$KEPT.txt")"
}

test_options_of_leaks_are_checked() {
  refuses 2 "a recording of calls takes no --older-than" report run.db --older-than 5m
  refuses 2 "--older-than takes a number and a unit" report run.db --older-than h
  refuses 2 "both --get and --put" leaks --get f
  refuses 2 "--size does not go with --get" leaks --get f --put g --size n
}

test_a_damaged_file_is_refused() {
  head -c 10000 run.db >short.db
  refuses 1 "short.db is damaged" report short.db
  sqlite3 run.db "update cprobe_names set data = cast(replace(data, 'deposit', 'dePosit') as blob) where text = 'deposit'"
  refuses 1 "run.db is damaged" report run.db
}

test_other_files_are_refused() {
  sqlite3 other.db 'create table notes (text)'
  refuses 1 "another program's SQLite database" report other.db
  refuses 1 "is not a recording" report "$KEPT.txt"
  sqlite3 run.db 'pragma user_version = 1000'
  refuses 1 "from a newer cprobe: its format has version 1000" report run.db
}

run_tests "$@"
