rule toolchain:
    """Install CmdStan and its compiler, or find the user's."""
    output:
        PATHS.receipt("toolchain"),
    log:
        PATHS.log("toolchain"),
    localrule: True
    resources:
        mem_mb=1000,
    shell:
        step("toolchain")


def files_to_make(wildcards):
    # heldout itself sees whether a file has changed. Snakemake would take braces for wildcards.
    files = PROJECT.requests[wildcards.model].named_files
    return [path for path in files if adapter.is_made_by_a_rule(workflow, path)]


rule stan_data:
    """Check a program against its table, build its Stan data and derive its fold program."""
    input:
        files_to_make,
        MODEL.stamp,
        PATHS.receipt("toolchain"),
    output:
        MODEL.receipt("stan_data"),
    log:
        MODEL.log("stan_data"),
    localrule: True
    resources:
        mem_mb=1000,
    shell:
        model_step("stan_data")


rule check:
    """All models predict the same outcome on the same rows."""
    input:
        each_model("stan_data"),
        PATHS.stamp,
    output:
        PATHS.receipt("check"),
    log:
        PATHS.log("check"),
    localrule: True
    resources:
        mem_mb=memory_for_tables,
    shell:
        step("check")


rule compile:
    """Compile the user's program or the fold program, unless the cache has it."""
    input:
        MODEL.receipt("stan_data"),
        after("check", "compile_{kind}"),
    output:
        MODEL.receipt("compile_{kind}"),
    log:
        MODEL.log("compile_{kind}"),
    localrule: True
    resources:
        mem_mb=3000,
    shell:
        model_step("compile", "{wildcards.kind}")
