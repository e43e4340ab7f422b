#!/usr/bin/env bash
# Runs the Slurm recipe of docs/guide/shards.md on a one-node cluster that lives in a temporary
# folder and listens on loopback. Needs Debian's slurm-wlm. Usage: slurm.sh [BUILD]
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
PATH=$(realpath "${1:-$root/build}"):$PATH:/usr/sbin
folder=$(mktemp -d)
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$folder"' EXIT
cd "$folder"
unset TUNE_DB

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

mkdir state spool
mungekey --create --keyfile="$folder/munge.key"
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" 2>munge.log &
daemons+=($!)
until [ -S munge.socket ]; do kill -0 $! && sleep 0.1; done

node=$(hostname -s)
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=tune
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$folder/munge.socket
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=all Nodes=ALL Default=YES
CONF
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D 2>slurmd.log &
daemons+=($!)
for _ in $(seq 20); do
    [ "$(sinfo -h -o %t)" = idle ] && break
    sleep 1
done
[ "$(sinfo -h -o %t)" = idle ] || { tail ./*.log >&2; exit 1; }

printf 'knn n=%d,dim=16,queries=4,k=3\n' 1000 2000 3000 4000 5000 6000 >work.txt
sed -n '/^#!\/bin\/sh/,/--db/ { s/--budget 1h/--evals 1/; p }' "$root/docs/guide/shards.md" >tune.sbatch
grep -A1 '^sbatch ' "$root/docs/guide/shards.md" | sh -e

shapes() { tune sql --csv 'SELECT shape FROM winners' "$@" | tail -n +2; }
merged=$(shapes | wc -l)
tuned=$(for shard in shard-*.db; do shapes --db "$shard"; done | wc -l)
echo "$(sinfo --version): 6 shapes, $tuned tuned by the shards, $merged winners after the merge"
[ "$merged" = 6 ] && [ "$tuned" = 6 ]
