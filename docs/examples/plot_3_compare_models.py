"""
Compare models on the same splits
=================================

`compare` fits each model on the same training patients and scores it on the rest. Use the default
100 splits for a result that you publish.
"""

from sssuperpca import compare, datasets, plot

cohort = datasets.make_radiomics(200, n_textures=10, n_settings=8, random_state=0)
result = compare(cohort.X, cohort.y, ["lasso", "ridge", "feature:volume"], n_splits=30)
print(result.summary())

# %%
# The concordance index of each model, over the splits:

ax = plot.score_densities(result, "uno_c")

# %%
# Paired scores remove the variation that the splits share. Each point is one split.

ax = plot.paired_scores(result, "lasso", "uno_c", reference="feature:volume")
