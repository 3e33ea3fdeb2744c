#!/usr/bin/env bash
# The command line, and the messages that scripts match.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
FIB=$PROGRAMS/fib

test_no_arguments_shows_usage() {
  for word in Usage 'perf probe' verbose quiet add del force line vars externs range; do refuses 2 "$word"; done
}

test_missing_values() {
  for letter in a d L V D; do refuses 2 "Error: switch \`$letter' requires a value" "-$letter"; done
}

test_actions_exclude_each_other() {
  refuses 2 "Error: switch \`d' cannot be used with switch \`a'" -a x -d x
  refuses 2 "cannot be used with" -L x -V y
  refuses 2 "cannot be used with" -l -F
}

test_unknown_options() {
  refuses 2 "Did you mean verbose?" --verbsoe
  refuses 2 "unknown switch \`Z'" -Z
  refuses 2 "no probe cache" --cache -l
  refuses 2 "whole number" --max-probes=lots -D x
}

test_every_command_has_help_with_an_example() {
  for command in trace leaks calls graph lines why stack-usage check; do
    has "$(cprobe "$command" --help)" $'Example:\n'"  cprobe $command"
  done
  has "$(cprobe --version)" "cprobe "
}

test_a_commands_word_always_means_the_command() {
  echo 'int lines(void) { return 0; } int why(void) { return 0; } int main(void) { return 0; }' | gcc -g -x c -o named -
  refuses 2 "one function" lines -x ./named
  refuses 2 "unknown switch" why -n -x ./named
  for word in lines why; do has "$(cprobe -n -x ./named -a $word 2>&1)" "probe_named:$word"; done
}

test_a_mistyped_command_gets_a_suggestion() {
  refuses 2 "'tarce' is not a command. Did you mean trace?" tarce -n -x "$FIB" fib
  refuses 2 "Did you mean trace?" Trace -x "$FIB" fib --where 'n > 1' -- "$FIB"
  refuses 2 "Did you mean calls?" call -n -x "$FIB" -- "$FIB"
  refuses 2 "Did you mean stack-usage?" stack_usage -n -x "$FIB"
  echo 'int tracer(int n) { return n; } int main(void) { return 0; }' | gcc -g -x c -o named -
  has "$(cprobe tracer n -n -x ./named 2>&1)" "probe_named:tracer"
}

test_recording_usage() {
  refuses 2 "a command or -p" leaks
  refuses 2 "one function" lines
  refuses 2 "EINVAL" why EINVAK -- true
  refuses 2 "needs a command" why --rerun
  refuses 2 "needs a spec" trace
  refuses 2 "both --alloc and --free" leaks --alloc a
  refuses 2 "needs a command" calls
  refuses 2 "number and a unit" calls --min-time 5 -- true
  refuses 2 "one of none, fp, dwarf" trace --call-graph lbr x
}

test_quiet_prints_nothing() {
  same "$(cprobe -q -x "$FIB" -n fib 2>&1)" ""
  same "$(exits 1 -q -x "$FIB" -n nothing 2>&1)" ""
}

test_dry_run_speaks_as_perf_does() {
  cprobe -nf "$FIB" 'fib%return' "\$retval" 2>said
  has "$(head -n 1 said)" "Warning: a return probe can crash"
  same "$(tail -n +2 said | head -n -5)" "Added new event:"$'\n'"  probe_fib:fib__return (on fib%return in $FIB with \$retval)"
}

test_a_target_applies_to_the_specs_after_it() {
  lines=$(cprobe -x "$FIB" -D fib -x "$PROGRAMS/leak" -D node_new)
  same "$(cut -d: -f2 <<<"$lines" | xargs)" "probe_fib/fib $FIB probe_leak/node_new $PROGRAMS/leak"
  has "$(cprobe -D fib -x "$FIB")" "p:probe_fib/fib "
}

test_spec_errors_give_the_column() {
  refuses 1 "Semantic error: expected a line number, at column 5" -x "$FIB" -D 'fib:x'
  refuses 1 "unknown '\$parms'" -x "$FIB" -D "fib \$parms"
  refuses 1 "unknown type 'u7'" -x "$FIB" -D 'fib n:u7'
  refuses 1 "  Error: Failed to add events." -x "$FIB" -D "fib \$retval"
  refuses 1 "the limit is 4096" -x "$FIB" -D "$(printf '%05000d' 0)"
  for range in fib:foo fib:1-foo fib:1+foo 'fib;lazy*' fib:5-2; do refuses 1 "Semantic error" -x "$FIB" -L "$range"; done
}

test_a_failure_leaves_the_output_file_alone() {
  seq 1000 >results
  refuses 1 "not found" -x "$FIB" -D nosuch -o results
  same "$(<results)" "$(seq 1000)"
  cprobe -x "$FIB" -D fib -o results
  has "$(<results)" "p:probe_fib/fib "
  same "$(<results)" "$(cprobe -x "$FIB" -D fib)"
}

test_stray_blanks_change_nothing() {
  plain=$(cprobe -x "$FIB" -D 'fib:4 n')
  has "$plain" "p:probe_fib/fib_L4 $FIB:0x"
  has "$plain" " n="
  same "$(cprobe -x "$FIB" -D $'  fib:4 \t n  \r')" "$plain"
}

test_no_second_command_reaches_tracefs() {
  refuses 1 "Semantic error" -x "$FIB" -D $'fib %di\n-:probe/victim'
  refuses 1 "Semantic error" -x "$FIB" -D 'fib %di#x'
  objcopy --redefine-sym $'main=a\n-:x/y \033[31m#' "$FIB" renamed
  strip -g renamed
  same "$(cprobe -x renamed -D 'a*' | cut -d' ' -f1)" "p:probe_renamed/a_x_y_31m"
  names=$(cprobe -x renamed -F)
  has "$names" '[31m'
  lacks "$names" $'\033'
}

test_near_names_are_suggested() {
  refuses 1 "Probe point 'fbi' not found. Did you mean fib?" -x "$FIB" -D fbi
  refuses 1 "Failed to find 'sun' in this function. Did you mean sum?" -x "$FIB" -D 'fib:5 sun'
  refuses 1 "has no member gird. Did you mean grid?" -x "$CASES/types/prog" -D 'look r->gird'
  refuses 1 "nearest lines with code are: fib.c:10 and fib.c:13" -x "$FIB" -D fib.c:11
}

test_without_root() {
  as=()
  ((EUID != 0)) || as=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  chmod 755 .
  cp "$CPROBE" "$FIB" .
  has "$("${as[@]}" ./cprobe -x ./fib -D 'fib n')" "n="
  has "$(ends_with 1 "${as[@]}" ./cprobe -x ./fib fib 2>&1)" "root"
}

test_a_terminal_gets_colour_unless_told_not_to() {
  show="$CPROBE -x $FIB -L fib"
  has "$(TERM=xterm PAGER=cat script -qec "$show" /dev/null)" $'\033[34m'
  for plain in "$(TERM=xterm PAGER=cat NO_COLOR=1 script -qec "$show" /dev/null)" "$(cprobe -x "$FIB" -L fib)"; do
    has "$plain" "fib(n - 1)"
    lacks "$plain" $'\033'
  done
}

test_a_query_loads_no_library_that_it_does_not_use() {
  loaded=$(LD_DEBUG=files "$CPROBE" -x "$PROGRAMS/values/gcc-O2" -D 'negative n' 2>&1)
  has "$loaded" libdw
  for library in capstone traceevent debuginfod; do lacks "$loaded" "lib$library"; done
}

run_tests "$@"
