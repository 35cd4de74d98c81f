"""
Find interactions with HDSI
===========================

The simulated hazard depends on five features and on two interaction terms.
"""

from sssuperpca import HDSI, datasets, plot

cohort = datasets.make_interactions(600, n_features=12, random_state=0)
model = HDSI(random_state=0).fit(cohort.X, cohort.y)

print("True terms:    ", cohort.informative)
print("Selected terms:", model.terms_)

# %%
# Each term's coefficient, pooled over the bootstrap draws that contained it:

ax = plot.hdsi_terms(model)
