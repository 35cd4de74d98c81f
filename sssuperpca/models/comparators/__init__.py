"""The models that the paper compares with, and the baselines that reviewers ask for."""
