def in_report(names, category):
    # Without `update`, Snakemake would remove a file that the user has just saved there.
    return [report(update(PATHS.results / name), category=category) for name in names]


rule report:
    """Every criterion and the comparison as tables, and one page that opens offline."""
    input:
        each_model("audit"),
        EACH_REFINEMENT,
        PATHS.receipt("check"),
    output:
        PATHS.receipt("report"),
        update(PATHS.run),
        in_report(SCORE_FILES + COMPARISON_FILES, "Tables"),
        in_report(["report.html"], "Report"),
        report(directory(PATHS.drawn_figures), patterns=["{name}.svg"], category="Figures"),
    log:
        PATHS.log("report"),
    localrule: True
    resources:
        mem_mb=memory_for_tables,
    shell:
        step("criteria+report")
