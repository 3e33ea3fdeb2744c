# shellcheck shell=bash
# The part of live.sh for a guest, where all of the kernel's tracing belongs to the test.
# shellcheck disable=SC2034,SC2086,SC2154 # live.sh shares its variables, and T has no spaces
SOURCE=$KERNELS/$KERNEL/source
export SOURCE

own_probes() { cat "$T/uprobe_events"; }

# A guest's files are nobody else's, so they need no copies.
private_copy() { :; }

# jq, run by the host (fixtures/jq-server). It is sent the input, so options that name other files run here.
jq() {
  local given=("$@") arguments=() files=() has_filter='' request=/share/jq/$BASHPID-$EPOCHREALTIME status lines
  while (($#)); do
    case $1 in
      --arg | --argjson) arguments+=("${@:1:3}") && shift 2 ;;
      --* | -*[^cejrsRS]*) command jq "${given[@]}" && return || return ;;
      -*) arguments+=("$1") ;;
      *) if [[ -n $has_filter ]]; then files+=("$1"); else arguments+=("$1") has_filter=1; fi ;;
    esac
    shift
  done
  cat "${files[@]}" >"$request.in" || return 2
  printf '%s\0' "${arguments[@]}" >"$request.arguments"
  echo "${request##*/}" >>/share/jq/requests
  until [[ -e $request.status ]]; do read -rt 0.015 <>/dev/silence || true; done
  read -r status <"$request.status"
  [[ ! -s $request.err ]] || cat "$request.err" >&2
  mapfile lines <"$request.out"
  printf %s "${lines[@]}" || return
  return "$status"
}

tracefs_state() {
  grep -H '' $T/{{k,u}probe_events,current_tracer,tracing_on,max_graph_depth,tracing_thresh,trace_clock} \
    $T/{set_graph_{function,notrace},set_ftrace_pid,stack_max_size,options/{func*,record-tgid}} \
    /proc/sys/kernel/stack_tracer_enabled
  echo $T/instances/* /run/cprobe/*
}

no_janitor_runs() { ! pgrep -x -r D,R,S probe-janitor >/dev/null; }

# So that a test that fails half-way does not fail the next.
clean_up() {
  end_jobs
  # A sanitizer may yet have something to say about one.
  [[ -z ${SANITIZED:-} ]] || eventually no_janitor_runs || true
  echo 0 >$T/events/enable
  echo nop >$T/current_tracer
  : >$T/dynamic_events
  : >$T/set_graph_function
  echo 0 >$T/max_graph_depth
  echo 1 >$T/tracing_on
  [[ ! -e /run/cprobe || -O /run/cprobe ]] || rm -r /run/cprobe
}

before_test() {
  found=$(tracefs_state)
  trap clean_up EXIT
}

# without_kernel_dwarf "$@": starts the suite again where the kernel's debug package is not to be seen.
without_kernel_dwarf() {
  [[ -e /usr/lib/debug/boot/vmlinux-$(uname -r) ]] || return 0
  exec unshare -m bash -c 'mount -t tmpfs none /usr/lib/debug/boot && mount -t tmpfs none /usr/lib/debug/lib && exec bash "$@"' - "$SUITE" "$@"
}

# recorded GROUP COMMAND...: the fields of what the kernel itself records while COMMAND runs.
# COMMAND must exit with $STATUS, or else 0.
recorded() {
  : >$T/trace
  echo 1 >"$T/events/$1/enable"
  ends_with "${STATUS:-0}" "${@:2}" >output
  echo 0 >"$T/events/$1/enable"
  sed '/^#/d; s/^.*[0-9]: \(\w*\): ([^)]*)/\1/' $T/trace
}

needs_debug_package() { [[ -e $KERNELS/$KERNEL/vmlinux ]] || skip "Debian no longer serves the debug package and source of $KERNEL"; }

namei_line() { line_of "$SOURCE/fs/namei.c" getname_flags 'result->aname = NULL'; }
