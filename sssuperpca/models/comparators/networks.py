"""DeepSurv, DeepHit and DNNSurv: three losses on one network, tuned by random search."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit, logit, softmax
from torch import Tensor

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.resampling import draw_stratified_folds, make_rng
from sssuperpca._utils.types import Floats, Indices, Mask, Name, Seed
from sssuperpca._utils.validation import check_flag, check_integer
from sssuperpca.core.cox.recalibration import cross_fit_scores, fit_cox_baseline
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.comparators.discrete_time import (
    compute_interval_edges,
    compute_pseudo_values,
    interpolate_curves,
)
from sssuperpca.models.comparators.nonlinear import NonlinearModel
from sssuperpca.models.comparators.training import (
    Head,
    NetworkParameters,
    convert_to_tensor,
    train_network,
)

VALIDATION_FOLD_COUNT = 4
N_INTERVALS = 10
RANKING_WEIGHT = 0.5
RANKING_SCALE = 0.5
# Starting probabilities keep this far from 0 and 1, where their gradients vanish.
PROBABILITY_MARGIN = 0.01


class SurvivalNetwork(NonlinearModel):
    """Train `n_trials` networks with random settings, and keep the best.

    A quarter of the training patients is held out to stop each network early, after at most
    `max_epochs`, and to choose among them.
    """

    def __init__(
        self,
        n_trials: int = 10,
        max_epochs: int = 200,
        *,
        clinical: Sequence[Name] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_trials = n_trials
        self.max_epochs = max_epochs
        self.clinical = clinical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _build_head(self, outcome: SurvivalTarget) -> Head: ...

    def _calibrate_curves(
        self, Z: Floats, outcome: SurvivalTarget, training_rows: Indices, validation_rows: Indices
    ) -> None:
        """Fit whatever turns `network_`'s output into curves; by default nothing does."""

    def _fit_standardized(self, Z: Floats, outcome: SurvivalTarget) -> dict[str, str]:
        n_trials = check_integer("n_trials", self.n_trials, 1)
        max_epochs = check_integer("max_epochs", self.max_epochs, 1)
        if outcome.n_events < 2:
            raise ValueError("A network needs at least 2 events, since some are held out.")
        rng = make_rng(self.random_state)
        x = convert_to_tensor(Z)
        head = self._build_head(outcome)
        is_validation = draw_stratified_folds(outcome.event, VALIDATION_FOLD_COUNT, rng) == 0
        training_rows = np.flatnonzero(~is_validation)
        validation_rows = rng.permutation(np.flatnonzero(is_validation))
        trials = run_tasks(
            lambda settings: train_network(
                x, head, settings, training_rows, validation_rows, max_epochs
            ),
            [NetworkParameters.draw_random(rng) for _ in range(n_trials)],
            self.n_jobs,
            "Networks" if check_flag("verbose", self.verbose) else None,
        )
        self.network_ = min(trials, key=lambda trial: trial[0])[1]
        self._calibrate_curves(Z, outcome, training_rows, validation_rows)
        best = self.network_.settings
        return {
            "Network": f"{best.n_layers} x {best.width} units, the best of {n_trials} trials",
            "Training": f"rate {best.learning_rate:.2g}, dropout {best.dropout:.2f}, "
            f"weight decay {best.weight_decay:.2g}",
        }


class DeepSurv(SurvivalNetwork):
    """A network for the log relative hazard, trained on Cox's partial likelihood.

    The best of `n_trials` networks on a held-out quarter of the patients is kept.

    Parameters
    ----------
    n_trials : int, default 10
        The number of random hyperparameter settings.
    max_epochs : int, default 200
        The maximum number of epochs; training stops early on the held-out patients.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    References
    ----------
    Katzman and others (2018). DeepSurv: personalized treatment recommender system using a Cox
    proportional hazards deep neural network. BMC Medical Research Methodology, 18, 24.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.networks import DeepSurv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = DeepSurv(n_trials=1, max_epochs=5, random_state=0).fit(X, y)
    >>> model.predict_survival(X[:2], [0.5, 1.0]).shape
    (2, 2)
    """

    _title = "DeepSurv"

    def _build_head(self, outcome: SurvivalTarget) -> Head:
        time = torch.tensor(outcome.time, device="cpu")
        event = convert_to_tensor(outcome.event)

        def compute_loss(output: Tensor, rows: Tensor) -> Tensor:
            is_not_at_risk = time[rows] < time[rows, None]
            at_risk = output.T.masked_fill(is_not_at_risk, -torch.inf).logsumexp(1)
            return (at_risk - output[:, 0]) @ event[rows] / event[rows].sum().clamp(min=1)

        return Head(np.zeros(1), compute_loss)

    def _calibrate_curves(
        self, Z: Floats, outcome: SurvivalTarget, training_rows: Indices, validation_rows: Indices
    ) -> None:
        """Retrain the chosen settings in folds, and fit the baseline to the held-out scores."""
        x = convert_to_tensor(Z)
        head = self._build_head(outcome)
        settings = self.network_.settings

        def fit_score(mask: Mask) -> Floats:
            fold_training = training_rows[mask[training_rows]]
            fold_validation = validation_rows[mask[validation_rows]]
            if not (len(fold_training) and len(fold_validation)):
                return np.zeros(len(Z))
            _, network = train_network(
                x, head, settings, fold_training, fold_validation, self.max_epochs
            )
            score = network.predict(Z)[:, 0]
            return score - score.mean()

        risk = self._compute_risk(Z)
        held_out = cross_fit_scores(fit_score, outcome, n_jobs=self.n_jobs)
        baseline = fit_cox_baseline(held_out, risk - risk.mean())
        log_hazard = baseline.log_hazard - baseline.slope * risk.mean()
        self.baseline_ = replace(baseline, log_hazard=log_hazard)

    def _compute_risk(self, Z: Floats) -> Floats:
        return self.network_.predict(Z)[:, 0]

    def _compute_survival(self, Z: Floats, times: Floats) -> Floats:
        return self.baseline_.compute_survival(self._compute_risk(Z), times)


class IntervalNetwork(SurvivalNetwork):
    """A network that gives survival at the ends of intervals; its risk is minus the mean time."""

    edges_: Floats

    @abstractmethod
    def _compute_survival_at_edges(self, output: Floats) -> Floats: ...

    def _compute_risk(self, Z: Floats) -> Floats:
        return -np.asarray(np.trapezoid(self._compute_survival(Z, self.edges_), self.edges_))

    def _compute_survival(self, Z: Floats, times: Floats) -> Floats:
        return interpolate_curves(
            self._compute_survival_at_edges(self.network_.predict(Z)), self.edges_, times
        )


class DeepHit(IntervalNetwork):
    """A network for the event probability in each interval, trained on likelihood and ranking.

    The best of `n_trials` networks on a held-out quarter of the patients is kept.

    Parameters
    ----------
    n_trials : int, default 10
        The number of random hyperparameter settings.
    max_epochs : int, default 200
        The maximum number of epochs; training stops early on the held-out patients.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    References
    ----------
    Lee, Zame, Yoon and van der Schaar (2018). DeepHit: a deep learning approach to survival
    analysis with competing risks. AAAI Conference on Artificial Intelligence, 32.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.networks import DeepHit
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = DeepHit(n_trials=1, max_epochs=5, random_state=0).fit(X, y)
    >>> model.predict_survival(X[:2], [0.5, 1.0]).shape
    (2, 2)
    """

    _title = "DeepHit"

    def _build_head(self, outcome: SurvivalTarget) -> Head:
        self.edges_ = edges = compute_interval_edges(outcome, N_INTERVALS)
        # A censored patient has outlived the intervals whose middle they passed.
        event_interval = np.searchsorted(edges[1:], outcome.time)
        censoring_interval = np.searchsorted(
            (edges[:-1] + edges[1:]) / 2, outcome.time, side="right"
        )
        first = np.where(outcome.event, event_interval, censoring_interval)[:, None]
        cells = np.arange(len(edges))
        is_impossible = torch.from_numpy(
            np.where(outcome.event[:, None], cells != first, cells < first)
        )
        cell = torch.from_numpy(event_interval)
        time, event = (torch.tensor(v, device="cpu") for v in (outcome.time, outcome.event))

        def compute_loss(output: Tensor, rows: Tensor) -> Tensor:
            log_mass = output.log_softmax(1)
            likelihood = log_mass.masked_fill(is_impossible[rows], -torch.inf).logsumexp(1).mean()
            # Row i holds everyone's probability of the event by patient i's interval.
            incidence = log_mass.exp().cumsum(1).T[cell[rows]]
            pairs = event[rows, None] & (time[rows, None] < time[rows])
            ranking_loss = ((incidence - incidence.diagonal()[:, None]) / RANKING_SCALE).exp()
            return (
                RANKING_WEIGHT * (ranking_loss * pairs).sum() / pairs.sum().clamp(min=1)
                - likelihood
            )

        mass = -np.diff([1, *estimate_survival_curve(outcome).evaluate_at(edges[1:]), 0])
        return Head(np.log(np.maximum(mass, PROBABILITY_MARGIN)), compute_loss)

    def _compute_survival_at_edges(self, output: Floats) -> Floats:
        return 1 - softmax(output, axis=1).cumsum(axis=1)[:, :-1]


class DNNSurv(IntervalNetwork):
    """A network trained by least squares on pseudo-values of surviving each interval.

    The best of `n_trials` networks on a held-out quarter of the patients is kept.

    Parameters
    ----------
    n_trials : int, default 10
        The number of random hyperparameter settings.
    max_epochs : int, default 200
        The maximum number of epochs; training stops early on the held-out patients.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    References
    ----------
    Zhao and Feng (2020). Deep neural networks for survival analysis using pseudo values. IEEE
    Journal of Biomedical and Health Informatics, 24, 3308-3314.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.networks import DNNSurv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = DNNSurv(n_trials=1, max_epochs=5, random_state=0).fit(X, y)
    >>> model.predict_survival(X[:2], [0.5, 1.0]).shape
    (2, 2)
    """

    _title = "DNNSurv"

    def _build_head(self, outcome: SurvivalTarget) -> Head:
        self.edges_ = compute_interval_edges(outcome, N_INTERVALS)
        values = compute_pseudo_values(outcome, self.edges_)
        target = convert_to_tensor(np.nan_to_num(values))
        at_risk = convert_to_tensor(np.isfinite(values))

        def compute_loss(output: Tensor, rows: Tensor) -> Tensor:
            errors = (output.sigmoid() - target[rows]).square()
            return (errors * at_risk[rows]).sum() / len(rows)

        return Head(
            logit(np.nanmean(values, axis=0).clip(PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)),
            compute_loss,
            is_interval_coded=True,
        )

    def _compute_survival_at_edges(self, output: Floats) -> Floats:
        return expit(output).cumprod(axis=1)
