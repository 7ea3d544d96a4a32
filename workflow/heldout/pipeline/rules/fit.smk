def user_executable(wildcards):
    supplied = PROJECT.config.models[PROJECT.names[wildcards.model]].fit
    return [] if supplied else ancient(model_of(wildcards).executable("user"))


def sampler_of(wildcards):
    return PROJECT.config.sampler_of(PROJECT.names[wildcards.model])


rule sample:
    """Sample the full posterior with the user's own program."""
    input:
        key("fit"),
        user_executable,
    output:
        MODEL.fit,
    log:
        MODEL.logs / "sample.log",
    threads: lambda wildcards: needs.parallel_chains(sampler_of(wildcards))
    resources:
        mem_mb=lambda wildcards, attempt: attempt * needs.for_sampling(model_of(wildcards)),
        runtime=lambda wildcards, attempt: needs.FULL_FIT_MINUTES * 2 ** (attempt - 1),
    shell:
        step("sample", "{wildcards.model:q}")


def memory_for_draws(wildcards, attempt):
    return attempt * needs.for_draws(model_of(wildcards))


def minutes_for(iterations):
    return lambda wildcards, attempt: needs.minutes_for(model_of(wildcards), iterations, attempt)


rule audit:
    """Establish that dividing by log_lik holds a point out."""
    input:
        key("audit"),
        MODEL.fit,
        ancient(MODEL.executable("fold")),
    output:
        MODEL.audit,
    log:
        MODEL.logs / "audit.log",
    resources:
        mem_mb=memory_for_draws,
        runtime=minutes_for(2000),
    shell:
        step("audit", "{wildcards.model:q}")


rule psis:
    """LPPD, WAIC, PSIS and the full fit's diagnostics."""
    input:
        key("audit"),
        MODEL.audit,
    output:
        MODEL.estimates,
    log:
        MODEL.logs / "psis.log",
    priority: 1  # the refits wait for it
    localrule: True
    resources:
        mem_mb=memory_for_draws,
    shell:
        step("psis", "{wildcards.model:q}")


rule posterior:
    """Save the full fit for ArviZ."""
    input:
        key("audit"),
        MODEL.audit,
    output:
        MODEL.posterior,
    log:
        MODEL.logs / "posterior.log",
    localrule: True
    resources:
        mem_mb=memory_for_draws,
    shell:
        step("posterior", "{wildcards.model:q}")


rule maximum_likelihood:
    """The maximum of the likelihood, for AIC and BIC."""
    input:
        key("audit"),
        MODEL.audit,
        ancient(MODEL.executable("fold")),
    output:
        MODEL.maximum,
    log:
        MODEL.logs / "maximum_likelihood.log",
    resources:
        mem_mb=memory_for_draws,
        runtime=minutes_for(2000),
    shell:
        step("maximum_likelihood", "{wildcards.model:q}")


rule first_answer:
    """Show PSIS and the likely cost of the refits."""
    input:
        each_model("estimates"),
        PATHS.checked,
    output:
        PATHS.first_answer,
    log:
        PATHS.logs / "first_answer.log",
    localrule: True
    resources:
        mem_mb=lambda wildcards, input: needs.for_files(input),
    shell:
        step("first_answer")
