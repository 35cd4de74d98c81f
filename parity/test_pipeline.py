"""SSSuperPCA against the same seven steps composed from survival, mboost, stabs and superpc."""

import numpy as np
import pytest

from parity.cohorts import parametrize_cohort_kind
from sssuperpca import SSSuperPCA, metrics
from tests.cohorts import make_cohort

SUBGROUP_CODE = """
Z <- scale(X); p <- ncol(Z); subgroup <- rep(1, p)
cox <- function(rows, j, method) coxph.fit(Z[rows, j, drop = FALSE], y[rows], NULL, NULL, 0,
    coxph.control(), NULL, method, NULL)
if (M > 1) {
    held_out_c <- function(j, fold) {
        test <- ranking_folds == fold
        risk <- Z[test, j] * cox(!test, j, "efron")$coefficients
        concordancefit(y[test], risk, timewt = "n/G2", ymax = tau, reverse = TRUE,
            std.err = FALSE)$concordance
    }
    merit <- round(rowMeans(outer(1:p, unique(ranking_folds), Vectorize(held_out_c))), 12)
    subgroup[order(-merit)] <- rep(1:M, p %/% M + (1:M <= p %% M))
}
"""
SELECTION_CODE = """
outcome <- y  # stabsel takes no Surv, so its y holds row numbers
first_q <- function(x, y, q) {
    model <- glmboost(x, outcome[y], family = Cindex(), center = FALSE,
        control = boost_control(mstop = 1, nu = 0.1))
    while (length(unique(selected(model))) < q) mstop(model) <- mstop(model) + 20
    list(selected = setNames(seq_len(ncol(x)) %in% unique(selected(model))[1:q], colnames(x)))
}
colnames(Z) <- 1:p; frequency <- numeric(p); stable <- logical(p)
for (m in 1:M) {
    own <- which(subgroup == m)
    votes <- stabsel(Z[, own], seq_len(nrow(Z)), fitfun = first_q, cutoff = 0.6, PFER = pfer,
        folds = halves * 1, B = ncol(halves), assumption = "none", papply = lapply)
    frequency[own] <- votes$max; stable[own[votes$selected]] <- TRUE
}
others <- which(frequency > 0 & !stable)
score <- sapply(others, function(j) cox(seq_len(nrow(Z)), j, "breslow")$score)
ranked <- others[order(-frequency[others], -score)]
chosen <- sort(c(which(stable), head(ranked, max(round(sqrt(p)) - sum(stable), 0))))
"""
SUPERVISED_PCA_CODE = """
suppressMessages(library(superpc))
data <- list(x = t(Z[, chosen]), y = y[, 1], censoring.status = y[, 2])
new <- scale(X_new, attr(Z, "scaled:center"), attr(Z, "scaled:scale"))
fit <- superpc.train(data, "survival")
capture.output(cv <- superpc.cv(fit, data, folds = lapply(folds, `+`, 1), compute.preval = FALSE))
best <- arrayInd(which.max(t(cv$scor - 1:3)), c(20, 3))
risk <- superpc.predict(fit, data, list(x = t(new[, chosen])), cv$thresholds[best[1]], best[2])
list(subgroup = subgroup - 1, frequency = frequency, stable = stable, chosen = chosen - 1,
    threshold = cv$thresholds[best[1]], n_components = ncol(risk$v.pred), risk = risk$v.pred.1df)
"""


@parametrize_cohort_kind
@pytest.mark.parametrize("n_subgroups", [1, 5])
def test_pipeline_matches_r_composition(R, request, kind, n_subgroups):
    if kind == "lung1":
        lung1 = request.getfixturevalue("lung1")
        X = lung1.X.to_numpy()
        y = lung1.y
        pfer = 0.3
    else:
        X, y = make_cohort(0, 120, 102, kind == "tied", correlation=0.2, effects=(1, -1, 0.7))
        X = X * np.arange(1, 103) + 50
        pfer = 1.5
    n = round(0.65 * len(X))
    settings = {"cutoff": 0.6, "pfer": pfer, "assumption": "none", "n_pairs": 3}
    model = SSSuperPCA(n_subgroups=n_subgroups, learning_rate=0.1, random_state=0, **settings)
    table = model.fit(X[:n], y[:n]).selection_
    halves, complements = np.split(model.subsamples_, 2)
    assert (halves != complements).all()
    expected = R(
        SUBGROUP_CODE + SELECTION_CODE + SUPERVISED_PCA_CODE,
        X=X[:n],
        y=y[:n],
        X_new=X[n:],
        M=n_subgroups,
        pfer=pfer,
        tau=metrics.horizon(y[:n]),
        halves=halves.T,
        ranking_folds=getattr(model, "ranking_folds_", None),
        folds=tuple(model.folds_),
    )
    assert sorted(model.stable_features_) == np.flatnonzero(expected["stable"]).tolist()
    selected = np.flatnonzero(table["stable"] | table["topped_up"])
    for reference, actual, field, tolerance in [
        ("survival::concordancefit", table["subgroup"], "subgroup", 0),
        ("stabs::stabsel", table["frequency"], "frequency", 1e-12),
        ("stabs::stabsel", selected, "chosen", 1e-12),
        ("superpc::superpc.cv", model.threshold_, "threshold", 1e-9),
        ("superpc::superpc.cv", model.n_components_, "n_components", 1e-9),
        ("superpc::superpc.predict", model.predict(X[n:]), "risk", 1e-6),
    ]:
        R.check("SSSuperPCA", reference, actual, expected[field], tolerance)
