#!/usr/bin/env bash
# Installing, packaging, the manual page and completion.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_install_and_uninstall() {
  make -sC "$ROOT" install PROGRAM="$CPROBE" DESTDIR="$PWD/root" PREFIX=/opt/c
  has "$(root/opt/c/bin/cprobe -x "$PROGRAMS/fib" -D fib)" "p:probe_fib/fib"
  has "$(man -l root/opt/c/share/man/man1/cprobe.1)" "stack-usage"
  make -sC "$ROOT" uninstall DESTDIR="$PWD/root" PREFIX=/opt/c
  same "$(find root -type f)" ""
}

test_the_package_depends_on_what_is_loaded_late() {
  package=$(make -sC "$ROOT" deb PROGRAM="$CPROBE" BUILD="$PWD" | tail -n 1)
  for library in libdw1 libglib2.0-0 libcapstone libtraceevent1 libdebuginfod1; do
    has "$(dpkg-deb -f "$package" Depends)" "$library"
  done
  dpkg-deb -x "$package" root
  has "$(root/usr/bin/cprobe -x "$PROGRAMS/fib" -V fib)" $'int\tn'
  test -s root/usr/share/bash-completion/completions/cprobe -a -s root/usr/share/man/man1/cprobe.1.gz
}

commands() { grep '^| ' "$ROOT/README.md" | grep -oP '`cprobe \K[a-z][a-z-]+' | sort -u; }

test_the_help_lists_every_command() {
  same "$(cprobe --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p' | sort)" "$(commands)"
  refuses 2 "Did you mean --help?" help -x "$PROGRAMS/fib"
}

test_the_manual_page_has_every_option() {
  page=$(sed 's/\\-/-/g' "$ROOT/docs/cprobe.1")
  for command in '' $(commands); do
    options=$(cprobe ${command:+"$command"} --help | grep -oP '^ +(-\w, )?\K--[\w-]+')
    has "$options" --verbose
    for option in $options; do
      grep -qP -- "$option(?![\w-])" <<<"$page" || fail "the page lacks $option"
    done
  done
}

completions() {
  COMP_WORDS=("$CPROBE" "$@") COMP_CWORD=$# COMP_LINE="$CPROBE $*"
  COMP_POINT=${#COMP_LINE}
  _cprobe
  echo "${COMPREPLY[*]}"
}

test_completion() {
  set +u
  # shellcheck source=packaging/cprobe.bash
  . "$ROOT/packaging/cprobe.bash"
  same "$(completions stack)" "stack-usage"
  same "$(completions trace --max-s)" "--max-stack"
  same "$(completions -x "$PROGRAMS/leak" -L node_)" "node_free node_grow node_new"
  same "$(completions calls --engine in-)" in-process
  same "$(completions calls --format ch)" chrome
  same "$(completions calls --depth v)" ""
  same "$(completions calls -x "$PROGRAMS/leak" --inside node_g)" node_grow
}

run_tests "$@"
