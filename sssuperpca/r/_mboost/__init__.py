"""Port of mboost: glmboost, its families and methods, and cvrisk."""
