#!/usr/bin/env bash
# cprobe leaks on the reference counts of the kernel and of a module, with only BTF.
# shellcheck disable=SC2016 # the dollar signs are another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
export TUN=/dev/net/tun COUNT=/sys/module/tun/refcnt

# An open file holds references to its driver's module. The command leaves three files open, while a
# task that is not recorded closes a fourth.
test_kernel_references_count_in_every_task() {
  modprobe tun
  mkfifo opened close release
  { { echo >opened && read -r <close; } 3<$TUN; } &
  read -r <opened
  before=$(<$COUNT)
  specs=(--get 'try_module_get ptr=module' --put 'module_put ptr=module')
  [[ ! -e /sys/kernel/btf/tun ]] || specs+=(-m tun --get 'tun_chr_open ptr=file' --put 'tun_chr_close ptr=file')
  cprobe leaks "${specs[@]}" --json --save run.db -o live -- sh -c 'exec 3<$TUN 4<$TUN 5<$TUN; echo >close
    until [ "$(cat $COUNT)" = "$0" ]; do sleep 0.1; done; read -r _ <release &' $((3 * before))
  test -s live
  after=$(<$COUNT)
  echo >release
  module=0x$(awk '$3 == "__this_module" && $4 == "[tun]" { print $1 }' /proc/kallsyms)
  same "$(jq -c --arg key "$module" 'select(.key == $key) | [.balance, .pid, any(.puts[].stack[]; .function == "__fput")]' live)" \
    "[$((after - before)),null,true]"
  [[ ! -e /sys/kernel/btf/tun ]] ||
    same "$(jq -cs 'map(select((.gets + .puts)[0].stack[0].function // "" | startswith("tun_chr")).balance)' live)" "[1,1,1]"
  report_repeats live
  eventually rmmod tun 2>/dev/null
}

# The child closes its own copy of the descriptor that its parent leaves open.
test_a_system_calls_keys_belong_to_its_process() {
  json . leaks --engine bpf --get 'syscall:dup2%return ptr=$retval' --put 'syscall:close ptr=fd' -- \
    bash -c 'exec 16</dev/null; (exec 16<&-; echo $BASHPID); echo $$' >/dev/null
  same "$(jq -r 'select(.key == 16) | "\(.balance) \(.pid)"' events.json | sort -n | paste -sd ' ')" \
    "-1 $(head -n 1 output) 1 $(tail -n 1 output)"
}

run_tests "$@"
