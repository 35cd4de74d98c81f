"""
Select stable features among correlated ones
============================================

A radiomics table has each texture at many settings, and those columns are highly correlated.
They split the votes of the half-samples, unless votes are counted per group.
"""

from sssuperpca import BaggedSSSuperPCA, datasets, plot

cohort = datasets.make_radiomics(250, n_textures=20, n_settings=30, random_state=0)
model = BaggedSSSuperPCA(random_state=0).fit(cohort.X, cohort.y)

print("True features:  ", cohort.informative)
print("Stable features:", model.stable_features_)

# %%
# A group is stable if its selection frequency reaches the cutoff. Its most frequent member
# represents it, and need not be the true feature: the error bound covers the group.

ax = plot.stability(model)
