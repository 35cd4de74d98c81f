"""
Test for signal, and derive a short signature
=============================================

First test whether any feature is prognostic. Then reduce the dense model to five features, and
assess both on held-out patients.
"""

from sssuperpca import BaggedSSSuperPCA, SparseSignature, datasets, permutation_test, plot

cohort = datasets.make_radiomics(600, n_textures=20, n_settings=10, random_state=0)
X_train, y_train = cohort.X[:300], cohort.y[:300]
X_test, y_test = cohort.X[300:], cohort.y[300:]

test = permutation_test(X_train, y_train, random_state=0)
print(f"Global p-value: {test.global_p_value:.4f}")
print("Selected features:", test.selected_features)

# %%
# The signature
# -------------

dense = BaggedSSSuperPCA(random_state=0).fit(X_train, y_train)
signature = SparseSignature.from_estimator(dense, X_train, y_train, max_features=5)

print("Features:", signature.features_)
print(f"Uno's concordance index of the dense model: {dense.score(X_test, y_test):.3f}")
print(f"Uno's concordance index of the signature:   {signature.score(X_test, y_test):.3f}")
ax = plot.kaplan_meier(y_test, signature.predict_group(X_test), time_unit="days")
