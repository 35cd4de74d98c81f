"""Ports of mboost, stabs and superpc, with the names and numerical results of R."""

# Submodules are private, so that none can shadow an exported function of the same name.
from sssuperpca.r._folds import cv, subsample
from sssuperpca.r._mboost.control import boost_control
from sssuperpca.r._mboost.families import (
    Cindex,
    CoxPH,
    Gaussian,
    IPCweights,
    Loglog,
    Lognormal,
    Surv,
    Weibull,
)
from sssuperpca.r._mboost.fitting import glmboost
from sssuperpca.r._mboost.importance import varimp
from sssuperpca.r._mboost.methods import (
    coef,
    fitted,
    logLik,
    model_weights,
    nuisance,
    predict,
    resid,
    residuals,
    risk,
    survFit,
    variable_names,
)
from sssuperpca.r._mboost.tuning import cvrisk, mstop
from sssuperpca.r._plot import plot
from sssuperpca.r._random import runif, sample, set_seed
from sssuperpca.r._stabs.glmnet import glmnet_lasso
from sssuperpca.r._stabs.parameters import parameters, stabsel_parameters
from sssuperpca.r._stabs.selection import selected, stabsel
from sssuperpca.r._superpc.feature_list import superpc_listfeatures
from sssuperpca.r._superpc.linear import superpc_decorrelate, superpc_fit_to_outcome
from sssuperpca.r._superpc.plots import (
    superpc_plot_lrtest,
    superpc_plotcv,
    superpc_plotred_lrtest,
    superpc_predictionplot,
    superpc_rainbowplot,
)
from sssuperpca.r._superpc.prediction import superpc_lrtest_curv, superpc_predict
from sssuperpca.r._superpc.reduction import superpc_predict_red, superpc_predict_red_cv
from sssuperpca.r._superpc.training import superpc_cv, superpc_train

__all__ = [
    "Cindex",
    "CoxPH",
    "Gaussian",
    "IPCweights",
    "Loglog",
    "Lognormal",
    "Surv",
    "Weibull",
    "boost_control",
    "coef",
    "cv",
    "cvrisk",
    "fitted",
    "glmboost",
    "glmnet_lasso",
    "logLik",
    "model_weights",
    "mstop",
    "nuisance",
    "parameters",
    "plot",
    "predict",
    "resid",
    "residuals",
    "risk",
    "runif",
    "sample",
    "selected",
    "set_seed",
    "stabsel",
    "stabsel_parameters",
    "subsample",
    "superpc_cv",
    "superpc_decorrelate",
    "superpc_fit_to_outcome",
    "superpc_listfeatures",
    "superpc_lrtest_curv",
    "superpc_plot_lrtest",
    "superpc_plotcv",
    "superpc_plotred_lrtest",
    "superpc_predict",
    "superpc_predict_red",
    "superpc_predict_red_cv",
    "superpc_predictionplot",
    "superpc_rainbowplot",
    "superpc_train",
    "survFit",
    "variable_names",
    "varimp",
]
