def in_report(names, category):
    # Without `update`, Snakemake would remove a file that the user has just saved there.
    return [report(update(PATHS.results / name), category=category) for name in names]


rule criteria:
    """Every criterion, pointwise and in total, and the comparison of the models."""
    input:
        each_model("psis", "refine", "maximum_likelihood"),
        PATHS.receipt("check"),
    output:
        PATHS.receipt("criteria"),
        update(PATHS.run),
        in_report(SCORE_FILES + COMPARISON_FILES, "Tables"),
    log:
        PATHS.log("criteria"),
    localrule: True
    resources:
        mem_mb=memory_for_tables,
    shell:
        step("criteria")


rule report:
    """One page that opens offline, and its figures as files."""
    input:
        rules.criteria.output,
        each_model("posterior"),
    output:
        PATHS.receipt("report"),
        in_report(["report.html"], "Report"),
        report(directory(PATHS.drawn_figures), patterns=["{name}.svg"], category="Figures"),
    log:
        PATHS.log("report"),
    localrule: True
    resources:
        mem_mb=memory_for_tables,
    shell:
        step("report")
