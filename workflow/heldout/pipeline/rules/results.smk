def in_report(name, category):
    return report(PATHS.results / name, category=category)


rule criteria:
    """Every criterion, pointwise and in total."""
    input:
        each_model("plan", "estimates", "refined", "maximum"),
        PATHS.checked,
    output:
        PATHS.scored,
        [
            in_report(f"{name}.csv", "Tables")
            for name in ("criteria", "pointwise", "predictions", "observations")
        ],
    log:
        PATHS.logs / "criteria.log",
    localrule: True
    resources:
        mem_mb=lambda wildcards, input: needs.for_files(input),
    shell:
        step("criteria")


rule comparison:
    """Paired differences, weights and verdicts."""
    input:
        rules.criteria.output,
        PATHS.settings,
    output:
        PATHS.run,
        [in_report(f"comparison.{kind}", "Tables") for kind in ("csv", "md", "tex")],
    log:
        PATHS.logs / "comparison.log",
    localrule: True
    resources:
        mem_mb=lambda wildcards, input: needs.for_files(input),
    shell:
        step("comparison")


rule report:
    """One page that opens offline, and its figures as files."""
    input:
        rules.criteria.output,
        rules.comparison.output,
        each_model("posterior"),
    output:
        PATHS.summary,
        in_report("report.html", "Report"),
        report(directory(PATHS.figures), patterns=["{name}.svg"], category="Figures"),
    log:
        PATHS.logs / "report.log",
    localrule: True
    resources:
        mem_mb=1000,
    shell:
        step("report")
