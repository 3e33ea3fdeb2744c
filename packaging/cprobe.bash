# shellcheck shell=bash
# Completion for cprobe. Names from binaries are only ever filtered and quoted, never expanded.

_cprobe_offer() { # typed; the candidates are on stdin
  local candidate
  while IFS= read -r candidate; do
    [[ $candidate == "$1"* ]] || continue
    # Bash replaces only what follows the last colon or equals sign.
    [[ $COMP_WORDBREAKS == *:* && $1 == *:* ]] && candidate=${candidate#"${1%:*}:"}
    printf -v candidate %q "$candidate"
    COMPREPLY+=("$candidate")
  done
}

_cprobe() {
  local words typed='' previous command='' targets=() i
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  if [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]]; then
    typed=${words[-1]#[\'\"]}
    unset 'words[-1]'
  fi
  previous=${words[-1]}
  if [[ $typed == --*=* ]]; then
    previous=${typed%%=*}
    typed=${typed#*=}
  fi
  local program=${words[0]/#\~/$HOME} commands=(trace span slow watch follow leaks calls graph lines why stack-usage report check)
  [[ " ${commands[*]} " == *" ${words[1]:-.} "* ]] && command=${words[1]}
  COMPREPLY=()

  for ((i = 1; i < ${#words[@]}; i++)); do
    case ${words[i]} in
      --) return ;;
      -[kmx] | --vmlinux | --module | --exec) targets+=("${words[i]}" "${words[i + 1]/#\~/$HOME}") ;;
      --vmlinux=* | --module=* | --exec=*) targets+=("${words[i]}") ;;
    esac
  done

  case $previous in
    -[kmxsop] | --vmlinux | --module | --exec | --source | --symfs | --output | --save | --file | --pid) return ;;
    -d | --del | -l | --list)
      _cprobe_offer "$typed" < <("$program" -l 2>/dev/null | awk '{ print $1; sub(/.*:/, "", $1); print $1 }' | sort -u)
      return
      ;;
    -e | --event)
      _cprobe_offer "$typed" < <(cat /sys/kernel/tracing/available_events 2>/dev/null)
      return
      ;;
  esac
  # The help has an option's values as words, as in --sort=count|sum, or else names their kind.
  local values
  [[ $previous != --* ]] || values=$("$program" ${command:+"$command"} --help | sed -n "s/^ *\(-., \)\?${previous//[^a-z-]/}=\([^ []*\).*/\2/p")
  case ${values:-FUNC} in
    FUNC | GLOB | POINT | RANGE | SPEC) ;;
    FORMAT) values='text|json|chrome|folded|pprof' ;&
    *)
      _cprobe_offer "$typed" < <(tr '|' '\n' <<<"$values" | sed '/^[a-z]/!d')
      return
      ;;
  esac
  if [[ $typed == -* ]]; then
    _cprobe_offer "$typed" < <("$program" ${command:+"$command"} --help | sed -n 's/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
    return
  fi
  ((${#words[@]} > 1)) || _cprobe_offer "$typed" < <(printf '%s\n' "${commands[@]}")
  if [[ $command == why && $previous != --function ]]; then
    _cprobe_offer "$typed" < <(printf '%s\n' E{ACCES,ADDRINUSE,AGAIN,BADF,BUSY,EXIST,FAULT,INVAL,IO,NODEV,NOENT,NOMEM,NOSPC,NOTTY,OPNOTSUPP,PERM})
    return
  fi
  # A colon makes --funcs list the kernel's tracepoints, which a spec can name beside any target.
  if [[ $command && $typed =~ ^[a-z0-9_-]+:[a-z0-9_]*$ ]]; then
    _cprobe_offer "$typed" < <("$program" "--funcs=$typed*" 2>/dev/null)
  fi
  # Without -x, the functions would be the kernel's.
  [[ $command != calls || ${#targets[@]} != 0 ]] || return 0
  [[ $command == check || $command == report || ${#COMPREPLY[@]} != 0 || $typed == /* ]] ||
    _cprobe_offer "$typed" < <(DEBUGINFOD_URLS='' "$program" "${targets[@]}" "--funcs=${typed:-!_}*" 2>/dev/null)
}

complete -o default -F _cprobe cprobe
