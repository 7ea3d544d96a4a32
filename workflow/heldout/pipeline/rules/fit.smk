rule sample:
    """Sample the full posterior with the user's own program."""
    input:
        MODEL.receipt("stan_data"),
        MODEL.receipt("compile_user"),
    output:
        MODEL.receipt("sample"),
    log:
        MODEL.log("sample"),
    threads: lambda wildcards: PROJECT.requests[wildcards.model].model.sampler.chains_at_once
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("sample"),
    shell:
        model_step("sample")


rule audit:
    """Establish that dividing by log_lik holds a point out."""
    input:
        MODEL.receipt("sample"),
        MODEL.receipt("compile_fold"),
    output:
        MODEL.receipt("audit"),
    log:
        MODEL.log("audit"),
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("audit"),
    shell:
        model_step("audit")


rule psis:
    """LPPD, WAIC, PSIS and the full fit's diagnostics."""
    input:
        MODEL.receipt("audit"),
    output:
        MODEL.receipt("psis"),
    log:
        MODEL.log("psis"),
    priority: 1  # the refits wait for it
    localrule: True
    resources:
        mem_mb=memory(needs.for_draws),
    shell:
        model_step("psis")


rule posterior:
    """Save the full fit for ArviZ."""
    input:
        MODEL.receipt("audit"),
    output:
        MODEL.receipt("posterior"),
        update(MODEL.posterior),
    log:
        MODEL.log("posterior"),
    localrule: True
    resources:
        mem_mb=memory(needs.for_draws),
    shell:
        model_step("posterior")


rule maximum_likelihood:
    """The maximum of the likelihood, for AIC and BIC."""
    input:
        MODEL.receipt("audit"),
    output:
        MODEL.receipt("maximum_likelihood"),
    log:
        MODEL.log("maximum_likelihood"),
    resources:
        mem_mb=memory(needs.for_draws),
        runtime=minutes("maximum_likelihood"),
    shell:
        model_step("maximum_likelihood")


rule first_answer:
    """Show PSIS and the likely cost of the refits."""
    input:
        each_model("psis"),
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
