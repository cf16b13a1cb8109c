#!/usr/bin/env bash
# A private Slurm of one node for the tests. It listens on loopback only, and keeps its key,
# configuration, state and sockets in FOLDER. Clients need SLURM_CONF=FOLDER/slurm.conf.
# usage: slurm.sh start|stop FOLDER
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() {
  echo "slurm.sh: $*" >&2
  exit 1
}

[[ $# == 2 && -d $2 ]] || fail "usage: slurm.sh start|stop FOLDER, which must exist"
folder=$(realpath "$2")
readonly folder
export SLURM_CONF=$folder/slurm.conf

free_ports() {
  python3 -c 'import socket, sys
held = [socket.create_server((sys.argv[1], 0)) for _ in range(2)]
print(*(one.getsockname()[1] for one in held))' "$1"
}

write_config() {
  local address=$1 controller_port node_port
  read -r controller_port node_port < <(free_ports "$address")
  cat >"$SLURM_CONF" <<CONFIG
ClusterName=warplens
SlurmctldHost=localhost($address)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/state/slurmctld.pid
SlurmdPidFile=$folder/spool/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
# Fewer than a test's trials.
MaxArraySize=12
NodeName=node1 NodeHostname=localhost NodeAddr=$address CPUs=10
PartitionName=main Nodes=node1 Default=YES State=UP
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=node1 PriorityTier=2 State=UP
CONFIG
}

launch() {
  local name=$1
  shift
  "$@" </dev/null >"$folder/$name.log" 2>&1 &
  echo $! >"$folder/$name.pid"
}

# A number that has passed to another process does not count.
is_running() {
  grep -qzxF "SLURM_CONF=$SLURM_CONF" "/proc/$1/environ" 2>/dev/null
}

await() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

has_ended() { ! is_running "$1"; }
node_is_idle() { [[ $(timeout 2 sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(timeout 2 squeue --noheader 2>/dev/null) ]]; }

stop() {
  local name pid
  if [[ -f $folder/slurmctld.pid ]] && is_running "$(<"$folder/slurmctld.pid")"; then
    timeout 5 scancel --user="$EUID" 2>/dev/null || true
    await 10 queue_is_empty || true
  fi
  for name in slurmd slurmctld munged; do
    [[ -f $folder/$name.pid ]] || continue
    pid=$(<"$folder/$name.pid")
    if is_running "$pid"; then
      kill "$pid"
      await 10 has_ended "$pid" || kill -KILL "$pid"
    fi
    rm "$folder/$name.pid"
  done
}

give_up() {
  tail -n 20 "$folder"/*.log >&2
  stop
  fail "$1"
}

start() {
  local tool address wrapper=()
  for tool in munged slurmctld slurmd sbatch; do
    command -v "$tool" >/dev/null || fail "$tool is missing; run scripts/setup.sh slurm"
  done
  [[ ! -e $SLURM_CONF ]] || fail "$folder has been used before; give an empty folder"
  # Slurm listens on whatever the host's name resolves to. In a namespace, that can be localhost.
  address=$(getent ahostsv4 "$HOSTNAME" | awk 'NR == 1 { print $1 }') || true
  if [[ $address != 127.* ]]; then
    unshare --uts true ||
      fail "$HOSTNAME is not a loopback address; make it one in /etc/hosts, or run this as root"
    address=127.0.0.1
    wrapper=(unshare --uts sh -c 'hostname localhost && exec "$@"' sh)
  fi
  mkdir "$folder/state" "$folder/spool"
  (umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
  write_config "$address"
  # Without --force, munged wants its socket open to all users.
  launch munged munged --foreground --force --socket="$folder/munge.socket" \
    --key-file="$folder/munge.key" --pid-file="$folder/state/munged.pid" \
    --seed-file="$folder/state/munged.seed" --origin=127.0.0.1
  await 10 test -S "$folder/munge.socket" || give_up "munged did not start"
  launch slurmctld "${wrapper[@]}" slurmctld -D
  launch slurmd "${wrapper[@]}" slurmd -D -N node1
  await 60 node_is_idle || give_up "the node did not come up"
}

case $1 in
  start) start ;;
  stop) stop ;;
  *) fail "unknown action '$1'; choose start or stop" ;;
esac
