#!/bin/bash
# Runs a job on the GPUs of several nodes, and requeues itself before the time limit until it is
# done. All nodes must see the inputs and the output's folder.
#
#   sbatch [--nodes=N] [--ntasks-per-node=GPUS] slurm/multi-node.sbatch JOB.yaml [H5MILL_OPTION]...
#
# Memory is left to the site's default or to the command line, because sbatch refuses any two of
# --mem, --mem-per-cpu and --mem-per-gpu, even if one of them stands here.
#
#SBATCH --job-name=h5mill
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

say() {
    printf 'h5mill batch script: %s\n' "$*" >&2
}

refuse() {
    say "$@"
    exit 2
}

[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || refuse "each task would do the whole job; use array.sbatch"
share=()

# From here on the scripts are the same, because sbatch copies each away from its siblings.

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
    refuse "submit this with: sbatch [SBATCH_OPTION]... SCRIPT JOB.yaml [H5MILL_OPTION]..."
fi
for word; do
    [[ $word != : ]] || refuse "a launcher would take ':' for the start of another program"
done

# In an installed copy of this script, the fallback is the installed program.
fallback=$SLURM_SUBMIT_DIR/build/h5mill
program=${H5MILL:-$(command -v h5mill || echo "$fallback")}
command -v "$program" >/dev/null ||
    refuse "cannot run $program; put h5mill on the PATH, or name it in H5MILL"

# Whether srun can start MPI programs. Chooses PMIx where neither site nor user has chosen.
srun_has_mpi() {
    [[ -z ${SLURM_MPI_TYPE:-} ]] || return 0
    local default='MpiDefault += ([a-z][a-z0-9_]*)'
    [[ $(scontrol show config) =~ $default && ${BASH_REMATCH[1]} != none ]] && return 0
    [[ $(srun --mpi=list 2>&1) == *pmix* ]] && export SLURM_MPI_TYPE=pmix
}

# Slurm 23.02 before 23.02.5 may leave SLURM_NTASKS unset for a job with --ntasks-per-node.
tasks_per_node=${SLURM_NTASKS_PER_NODE:-1} nodes=${SLURM_JOB_NUM_NODES:-1}
tasks=${SLURM_NTASKS:-$((tasks_per_node * nodes))}

# mpirun starts its daemon on another node as one task of srun, and all ranks there would share that
# task's GPU. A step that names no GPUs inherits the job's --gpus-per-task, so unsetting the variable
# is not enough. Slurm would refuse the number per node if one node had fewer tasks than the others.
give_daemons_all_gpus() {
    local type_and_count='^([^,]*:)?([1-9][0-9]*)$'
    if [[ ${SLURM_GPUS_PER_TASK:-} =~ $type_and_count ]] && ((tasks == tasks_per_node * nodes)); then
        export SLURM_GPUS_PER_NODE=${BASH_REMATCH[1]}$((BASH_REMATCH[2] * tasks_per_node))
        unset SLURM_GPUS_PER_TASK SLURM_TRES_PER_TASK
    fi
}

if [[ ${H5MILL_LAUNCHER:-srun} != srun && $H5MILL_LAUNCHER != mpirun ]]; then
    refuse "H5MILL_LAUNCHER is '$H5MILL_LAUNCHER', but must be srun or mpirun"
elif [[ ${H5MILL_LAUNCHER:-} != mpirun ]] &&
    { srun_has_mpi || [[ ${H5MILL_LAUNCHER:-} == srun ]] || ((tasks == 1)); }; then
    # Killing the others as soon as one rank has exited would turn their status 75 into 137.
    launcher=(srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=60)
else
    give_daemons_all_gpus
    launcher=(mpirun -n "$tasks")
fi

# A trap runs only between commands or in `wait`, so the launcher goes into the background.
# Slurm sends TERM to the ranks itself; this shell only has to outlive them while they save.
running='' warned='' interrupted=''
trap 'warned=1 interrupted=1; [[ -z $running ]] || kill -USR1 "$running" 2>/dev/null' USR1
trap 'interrupted=1' TERM
"${launcher[@]}" "$program" run --resume "${share[@]}" "$@" &
running=$!
[[ -z $warned ]] || kill -USR1 "$running"
while true; do
    interrupted=''
    wait "$running"
    status=$?
    [[ -n $interrupted ]] || break
done
running=''

# A warning that arrives before h5mill has set up its handlers ends it outright.
if [[ -n $warned ]] && ((status == 128 + $(kill -l USR1))); then
    status=75
fi
# 75 means that the work is saved: after a signal, or after --follow has waited in vain.
((status == 75)) || exit "$status"

# scancel stops the ranks with status 75 too, and a requeue would undo the cancellation.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
if [[ $(squeue --noheader --format=%T --jobs="$job") != RUNNING ]]; then
    say "not requeueing a job that Slurm is ending; submit it again to resume"
elif ((${SLURM_RESTART_COUNT:-0} >= ${H5MILL_MAX_REQUEUES:-100})); then
    say "not requeueing after ${SLURM_RESTART_COUNT:-0} restarts; submit the job again to resume"
else
    say "requeueing job $job"
    scontrol requeue "$job" || say "the requeue failed; submit the job again to resume"
fi
exit 75
