QUEUED = "queued" * adapter.is_submitted(workflow)


checkpoint plan_folds:
    """Tune the refits and deal them into jobs."""
    input:
        MODEL.receipt("audit"),
        after("first_answer", "plan_folds"),
    output:
        MODEL.receipt("plan_folds"),
    log:
        MODEL.log("plan_folds"),
    priority: 1
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("plan_folds"),
    shell:
        model_step("plan_folds", QUEUED)


rule refit:
    """Refit with one fold held out, or a batch of folds one after another."""
    input:
        lambda wildcards: paths_of(wildcards.model).receipt(round_step(round_of_job(wildcards.job))),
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


checkpoint refine:
    """Redo bad refits and draw until the error is met. Much sampling is left to `refit` jobs."""
    input:
        lambda wildcards: jobs_planned_by(wildcards.model, round_of_step(wildcards.step) - 1),
    output:
        MODEL.receipt("{step}"),
    log:
        MODEL.log("{step}"),
    wildcard_constraints:
        step=r"refine(?:_\d+)?",
    priority: 1  # so that a quick model does not wait for a slow one's refits
    threads: lambda wildcards: 1 if adapter.on_cluster(workflow) else needs.REFINE_THREADS
    resources:
        mem_mb=lambda wildcards, attempt, threads: attempt
        * needs.for_refinement(costs_of(wildcards), threads),
        runtime=minutes("refine"),
        start_seconds=lambda wildcards: (
            needs.QUEUED_START_SECONDS
            if adapter.on_cluster(workflow)
            else needs.LOCAL_START_SECONDS
        ),
    shell:
        model_step("refine", "{wildcards.step}", "{resources.start_seconds}", QUEUED)


rule refits:
    """Every first refit, which is what `--until refit` stands for."""
    input:
        [lambda wildcards, folder=folder: jobs_planned_by(folder, 0) for folder in REFITTED],
        each_model("audit"),


rule refinements:
    """Every round of refinement, which is what `--until refine` stands for."""
    input:
        EACH_REFINEMENT,
        each_model("audit"),


adapter.until_means(
    workflow,
    {name: each_model(name) for name in MODEL_STEPS}
    | dict.fromkeys(("psis", "posterior", "maximum_likelihood"), each_model("audit"))
    | {
        "compile": each_model("compile_user", "compile_fold"),
        "plan_folds": each_model("audit") + [paths_of(f).receipt("plan_folds") for f in REFITTED],
        "refit": ["refits"],
        "refine": ["refinements"],
        "criteria": ["report"],
    },
)
