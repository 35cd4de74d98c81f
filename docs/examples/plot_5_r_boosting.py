"""
Cox boosting with mboost's functions
====================================

`sssuperpca.r` has R's names and defaults, and draws R's folds from the same seed.
"""

from sssuperpca import datasets, r

cohort = datasets.make_interactions(300, n_features=300, random_state=0)
model = r.glmboost(cohort.X, cohort.y, family=r.CoxPH(), control=r.boost_control(mstop=800))

# %%
# Choose the number of boosting steps by cross-validation:

r.set_seed(1)
risks = r.cvrisk(model, r.cv(r.model_weights(model), "kfold"))
ax = r.plot(risks)

# %%
# The coefficient paths, up to that number of steps:

model.mstop = r.mstop(risks)
ax = r.plot(model)
