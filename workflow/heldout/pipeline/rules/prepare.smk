rule toolchain:
    """Install CmdStan and its compiler, or find the user's."""
    output:
        PATHS.toolchain,
    log:
        PATHS.logs / "toolchain.log",
    localrule: True
    resources:
        mem_mb=1000,
    shell:
        step("toolchain")


def named_files(wildcards):
    # A file that is missing is left for the step to report, with the model's name.
    files = PROJECT.named_files(PROJECT.names[wildcards.model])
    return [path for path in files if is_made_or_present(workflow, path)]


checkpoint stan_data:
    """Check a program against its table, build its Stan data and derive its fold program."""
    input:
        named_files,
        MODEL.request,
        MODEL.stamp,
        PATHS.toolchain,
    output:
        MODEL.plan,
        MODEL.data,
        [MODEL.program(kind) for kind in ("user", "fold")],
        [MODEL.key(stage) for stage in STAGES],
    log:
        MODEL.logs / "stan_data.log",
    localrule: True
    resources:
        mem_mb=lambda wildcards, input: needs.for_files(input),
    shell:
        step("stan_data", "{wildcards.model:q}")


rule check:
    """All models predict the same outcome on the same rows."""
    input:
        each_model("plan"),
        PATHS.settings,
    output:
        PATHS.checked,
    log:
        PATHS.logs / "check.log",
    localrule: True
    resources:
        mem_mb=lambda wildcards, input: needs.for_files(input),
    shell:
        step("check")


rule compile:
    """Compile the user's program or the fold program, unless the cache has it."""
    input:
        key(None),
        after(PATHS.checked, MODEL.executable("{kind}")),
    output:
        MODEL.executable("{kind}"),
    log:
        MODEL.logs / "compile_{kind}.log",
    localrule: True
    resources:
        mem_mb=3000,
    shell:
        step("compile", "{wildcards.model:q}", "{wildcards.kind}")
