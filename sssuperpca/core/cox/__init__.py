"""Cox models: unpenalised and penalised fits, baselines and diagnostics."""
