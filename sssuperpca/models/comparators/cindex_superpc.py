"""SSSuperPCA with a univariate concordance filter in place of boosting."""

from typing import Any

from sssuperpca.models.selectors import rank_by_concordance
from sssuperpca.models.sssuperpca import SSSuperPCA


class CindexSuperPCA(SSSuperPCA):
    """`SSSuperPCA` with the selector `rank_by_concordance`.

    Each half-sample votes for the q features whose univariate Harrell's C is farthest from 0.5.
    The parameters are those of `SSSuperPCA`, except that `selector` and `learning_rate` are fixed.

    References
    ----------
    Yan, Wang, Lam and others (2020). Radiomics analysis using stability selection supervised
    component analysis for right-censored survival data. Computers in Biology and Medicine, 124,
    103959.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.cindex_superpc import CindexSuperPCA
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> CindexSuperPCA(n_pairs=10, random_state=0).fit(X, y).stable_features_[0]
    0
    """

    _title = "C-index stability selection SuperPCA"

    def _get_selector(self) -> Any:
        if self.selector is not None:
            raise ValueError("This model has a fixed selector: omit `selector`, or use SSSuperPCA.")
        return rank_by_concordance
