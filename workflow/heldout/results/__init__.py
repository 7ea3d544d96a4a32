"""The result tables: their schemas, scores, verdicts and loader."""
