checkpoint plan_folds:
    """Tune the refits and deal them into jobs."""
    input:
        key("folds"),
        MODEL.estimates,
        ancient(MODEL.executable("fold")),
        after(PATHS.first_answer, MODEL.folds),
    output:
        MODEL.folds,
    log:
        MODEL.logs / "plan_folds.log",
    resources:
        mem_mb=memory_for_draws,
        runtime=minutes_for(1000),
    shell:
        step("plan_folds", "{wildcards.model:q}", str(int(on_cluster(workflow))))


rule refit:
    """Refit with one fold held out, or a batch of folds one after another."""
    input:
        MODEL.folds,
        ancient(MODEL.executable("fold")),
    output:
        MODEL.job_done("{job}"),
    log:
        MODEL.logs / "refit" / "{job}.log",
    resources:
        mem_mb=lambda wildcards, attempt: attempt * needs.for_refit(model_of(wildcards)),
        runtime=lambda wildcards, attempt: needs.refit_minutes(model_of(wildcards), attempt),
    params:
        tasks=str(MODEL.jobs / "{job}"),
    shell:
        "{HELDOUT_PYTHON:q} -I -S -c {HELDOUT_RUNNER:q} {params.tasks:q} {output:q} {log:q}"


def refits(wildcards):
    checkpoints.plan_folds.get(model=wildcards.model)
    paths = model_of(wildcards)
    return [paths.folds, *map(paths.job_done, range(1, needs.job_count(paths) + 1))]


rule refine:
    """Redo bad refits, bridge wide gaps, and draw until the Monte Carlo error is met."""
    input:
        key("folds"),
        refits,
        ancient(MODEL.executable("fold")),
    output:
        MODEL.refined,
    log:
        MODEL.logs / "refine.log",
    threads: needs.REFINE_THREADS
    resources:
        mem_mb=lambda wildcards, attempt: attempt * needs.for_refinement(model_of(wildcards)),
        runtime=minutes_for(needs.REFINE_ITERATIONS),
    shell:
        step("refine", "{wildcards.model:q}")
