#!/bin/sh
# Run a command with loopback as its whole network, and end all that it started when it ends.
# Where that cannot be had, the command runs as it is, and the lab refuses to start a real agent.
if [ "$(id -u)" = 0 ]; then user=; else user="--user --map-root-user"; fi
apart="unshare $user --net --pid --fork --kill-child --mount-proc"
up='PATH="$PATH:/usr/sbin:/sbin" ip link set lo up'
$apart sh -c "$up" 2>/dev/null || exec "$@"
# The shell stays as process 1, which reaps the agents' daemons.
exec $apart sh -c "$up"' && "$@"; exit' sh "$@"
