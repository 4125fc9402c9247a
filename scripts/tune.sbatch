#!/bin/bash
# Tunes one shard in each task of a Slurm job array.
#
#   sbatch --array=0-7 --gpus=1 --cpus-per-task=16 \
#     scripts/tune.sbatch FOLDER INPUT... --target gfx942
#   dnn-gen db merge FOLDER/*.sqlite -o tuned.txt
#
# What follows FOLDER goes to `dnn-gen tune`; DNN_GEN names the program if it is
# not on PATH. Each shard has its own database, so nodes share no lock, and a
# task that is requeued goes on where it stopped. To run only some shards again,
# set SHARDS to the original count: SHARDS=8 sbatch --array=3,5 ...
#
#SBATCH --job-name=dnn-tune
#SBATCH --array=0-3
#SBATCH --requeue
set -euo pipefail

if (($# < 2)) || [[ -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
  echo "usage: sbatch --array=0-N tune.sbatch FOLDER INPUT... --target T [FLAG...]" >&2
  exit 2
fi
folder=$1
shift
shards=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}

exec "${DNN_GEN:-dnn-gen}" tune --shard "$SLURM_ARRAY_TASK_ID/$shards" \
  --perf-db "$folder/shard-$SLURM_ARRAY_TASK_ID-of-$shards.sqlite" --no-user-db "$@"
