"""
Fit a risk model and check it on held-out patients
==================================================

Fit the default model to 300 simulated patients, and assess its discrimination, calibration and
net benefit on 300 others.
"""

from sssuperpca import BaggedSSSuperPCA, datasets, plot

cohort = datasets.make_radiomics(600, n_textures=20, n_settings=10, random_state=0)
X_train, y_train = cohort.X[:300], cohort.y[:300]
X_test, y_test = cohort.X[300:], cohort.y[300:]

model = BaggedSSSuperPCA(random_state=0).fit(X_train, y_train)
print(f"Uno's concordance index on the test patients: {model.score(X_test, y_test):.3f}")

# %%
# Risk groups
# -----------
# The groups are split at the median risk of the training patients.

ax = plot.kaplan_meier(y_test, model.predict_group(X_test), time_unit="days")

# %%
# Calibration
# -----------
# A calibrated model's predicted event probabilities lie on the diagonal.

one_year_survival = model.predict_survival(X_test, [365])[:, 0]
ax = plot.calibration(y_test, one_year_survival, 365, time_unit="days")

# %%
# Net benefit
# -----------
# The model is useful at the thresholds where it beats both treating all and treating none.

ax = plot.decision_curve(y_test, one_year_survival, 365, time_unit="days")
