checkpoint plan_folds:
    """Tune the refits and deal them into jobs."""
    input:
        MODEL.receipt("psis"),
        after("first_answer", "plan_folds"),
    output:
        MODEL.receipt("plan_folds"),
    log:
        MODEL.log("plan_folds"),
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("plan_folds"),
    shell:
        model_step("plan_folds", "queued" * adapter.on_cluster(workflow))


rule refit:
    """Refit with one fold held out, or a batch of folds one after another."""
    input:
        MODEL.receipt("plan_folds"),
    output:
        MODEL.job_done("{job}"),
    log:
        MODEL.job_log("{job}"),
    resources:
        mem_mb=memory(needs.for_refit),
        runtime=minutes("refit"),
    params:
        orders=str(MODEL.job("{job}")),
    shell:
        "{HELDOUT_PYTHON:q} -I -S -c {HELDOUT_RUNNER:q} {params.orders:q} {output:q} {log:q}"


def refits_of(folder):
    planned = checkpoints.plan_folds.get(model=folder).output
    jobs = needs.known_costs(paths_of(folder)).jobs
    return [*planned, *map(paths_of(folder).job_done, range(1, jobs + 1))]


rule refine:
    """Redo bad refits, bridge wide gaps, and draw until the Monte Carlo error is met."""
    input:
        lambda wildcards: refits_of(wildcards.model),
    output:
        MODEL.receipt("refine"),
    log:
        MODEL.log("refine"),
    threads: needs.REFINE_THREADS
    resources:
        mem_mb=memory(needs.for_refinement),
        runtime=minutes("refine"),
    shell:
        model_step("refine")


rule refits:
    """Every first refit, which is what `--until refit` stands for."""
    input:
        [lambda wildcards, folder=folder: refits_of(folder) for folder in PROJECT.requests],


adapter.until_means(
    workflow,
    {name: each_model(name) for name in MODEL_STEPS}
    | {"compile": each_model("compile_user", "compile_fold"), "refit": ["refits"]},
)
