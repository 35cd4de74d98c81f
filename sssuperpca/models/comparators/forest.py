"""The random survival forest, grown by scikit-survival."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sksurv.ensemble import RandomSurvivalForest

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.types import Floats, Name, Seed
from sssuperpca._utils.validation import check_flag, check_integer, check_memory
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.comparators.nonlinear import NonlinearModel

# Trees are grown in small forests, so that Ctrl-C is seen between them.
TREE_BATCH_SIZE = 25


class SurvivalForest(NonlinearModel):
    """Log-rank trees on bootstrap samples, each split trying the square root of the features.

    The prediction is the ensemble's mortality: its cumulative hazard, summed over the event times.

    Parameters
    ----------
    n_trees : int, default 1000
        The number of trees.
    min_leaf : int, default 15
        The minimum number of patients in a leaf.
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
    Ishwaran, Kogalur, Blackstone and Lauer (2008). Random survival forests. The Annals of Applied
    Statistics, 2, 841-860.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.forest import SurvivalForest
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = SurvivalForest(n_trees=25, random_state=0).fit(X, y)
    >>> model.predict_survival(X[:2], [0.5, 1.0]).shape
    (2, 2)
    """

    _title = "Random survival forest"

    def __init__(
        self,
        n_trees: int = 1000,
        min_leaf: int = 15,
        *,
        clinical: Sequence[Name] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_trees = n_trees
        self.min_leaf = min_leaf
        self.clinical = clinical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_standardized(self, Z: Floats, outcome: SurvivalTarget) -> dict[str, str]:
        n_trees = check_integer("n_trees", self.n_trees, 1)
        min_leaf = check_integer("min_leaf", self.min_leaf, 1)
        # Each node keeps two curves, with a value at every distinct time.
        n_nodes = n_trees * (1 + len(Z) // min_leaf)
        check_memory(16 * n_nodes * len(np.unique(outcome.time)), "This forest")
        values = Z.astype(np.float32)
        y = outcome.to_array()

        def fit_batch(batch: tuple[int, int]) -> Any:
            size, seed = batch
            forest = RandomSurvivalForest(
                n_estimators=size, min_samples_leaf=min_leaf, random_state=seed, n_jobs=1
            )
            return forest.fit(values, y)

        rng = make_rng(self.random_state)
        starts = range(0, n_trees, TREE_BATCH_SIZE)
        batches = [(min(TREE_BATCH_SIZE, n_trees - k), int(rng.integers(2**31))) for k in starts]
        progress = "Trees" if check_flag("verbose", self.verbose) else None
        self.forest_, *others = run_tasks(fit_batch, batches, self.n_jobs, progress)
        self.forest_.estimators_ += [tree for forest in others for tree in forest.estimators_]
        self.forest_.n_estimators = n_trees
        return {"Trees": f"{n_trees:,}, with at least {min_leaf} patients in a leaf"}

    def _compute_risk(self, Z: Floats) -> Floats:
        return self.forest_.predict(Z)

    def _compute_survival(self, Z: Floats, times: Floats) -> Floats:
        curves = self.forest_.predict_survival_function(Z, return_array=True)
        steps = np.searchsorted(self.forest_.unique_times_, times, side="right")
        return np.where(steps > 0, np.minimum(curves[:, steps - 1], 1), 1.0)
