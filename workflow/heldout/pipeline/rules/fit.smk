rule sample:
    """Sample the full posterior with the user's own program."""
    input:
        MODEL.receipt("stan_data"),
        MODEL.receipt("compile_user"),
    output:
        MODEL.receipt("sample"),
    log:
        MODEL.log("sample"),
    threads: threads_for_chains
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("sample"),
    shell:
        model_step("sample")


rule audit:
    """Establish that dividing by log_lik holds a point out, then take all that the full fit tells."""
    input:
        MODEL.receipt("sample"),
        MODEL.receipt("compile_fold"),
    output:
        MODEL.receipt("audit"),
        update(MODEL.posterior),
    log:
        MODEL.log("audit"),
    priority: 1  # the refits wait for it
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("audit"),
    shell:
        model_step("audit+psis+posterior+maximum_likelihood")


rule first_answer:
    """Show PSIS, the full fit's convergence and the likely cost of the refits."""
    input:
        each_model("audit"),
        PATHS.receipt("check"),
    output:
        PATHS.receipt("first_answer"),
    log:
        PATHS.log("first_answer"),
    localrule: True
    resources:
        mem_mb=memory_for_tables,
    shell:
        step("first_answer")
