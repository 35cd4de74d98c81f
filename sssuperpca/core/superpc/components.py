"""Leading principal components, from the Gram matrix of the features or of the patients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.scaling import invert_nonzero
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.superpc.responses import Response

# An eigenvalue below this fraction of the largest is rounding error.
EIGENVALUE_TOLERANCE = 1e-13
# Below this size LAPACK is faster.
MIN_LANCZOS_SIZE = 30
FEATURE_BATCH_SIZE = 256


@dataclass(frozen=True, eq=False)
class Components:
    """The components of the `kept` columns. `loadings` is those columns x components."""

    kept: Mask
    center: Floats
    loadings: Floats
    singular_values: Floats

    def match_signs(self, coef: Floats) -> Components:
        """Negate the components whose `coef` is negative."""
        return replace(self, loadings=np.where(coef < 0, -self.loadings, self.loadings))

    def center_columns(self, X: Floats) -> Floats:
        """Return the kept columns of `X`, minus their training means."""
        columns = X[:, self.kept]
        columns -= self.center
        return columns

    def project_rows(self, X: Floats) -> Floats:
        """Return the component scores of `X`, of shape (n_samples, n_components)."""
        return self.center_columns(X) @ self.loadings

    def compute_weighted_means(self, X: Floats) -> Floats:
        """The components as weighted means of the features, which is how superpc scales them."""
        return self.project_rows(X) / np.abs(self.loadings).sum(axis=0)


def compute_top_eigenvectors(gram: Floats, size: int, count: int) -> tuple[Floats, Floats]:
    """The roots of the largest eigenvalues of gram[:size, :size], and their vectors as rows.

    Only the lower triangle is read. Past the rank, both are 0.
    """
    values = np.zeros(count)
    vectors = np.zeros((count, size))
    eigenpairs = None
    if size >= max(MIN_LANCZOS_SIZE, count):
        eigenpairs = load_kernel("components").compute_top_eigenpairs(gram, size, count)
    if eigenpairs is None:
        eigenvalues, columns = np.linalg.eigh(gram[:size, :size])
        eigenpairs = eigenvalues[-count:], columns.T[-count:]
    found = len(eigenpairs[0])
    values[:found] = eigenpairs[0][::-1]
    vectors[:found] = eigenpairs[1][::-1]
    is_nonzero = values > EIGENVALUE_TOLERANCE * values[0]
    return np.sqrt(values * is_nonzero), vectors * is_nonzero[:, np.newaxis]


def compute_principal_components(X: Floats, kept: Mask, count: int) -> Components:
    """The first `count` components, or as many as the rank allows."""
    columns = X[:, kept]
    origin = columns[0].copy()
    columns -= origin
    mean = columns.mean(axis=0)
    columns -= mean
    n, p = columns.shape
    if p <= n:
        singular_values, loadings = compute_top_eigenvectors(columns.T @ columns, p, count)
    else:
        singular_values, vectors = compute_top_eigenvectors(columns @ columns.T, n, count)
        loadings = (vectors * invert_nonzero(singular_values)[:, np.newaxis]) @ columns
    return Components(
        kept, origin + mean, loadings[singular_values > 0].T, singular_values[singular_values > 0]
    )


def compute_supervised_components(
    X: Floats, kept: Mask, count: int, response: Response
) -> Components:
    """Principal components, signed so that none has a negative coefficient for the outcome."""
    components = compute_principal_components(X, kept, count)
    return components.match_signs(response.fit_coefficients(components.project_rows(X)))


@dataclass(frozen=True, eq=False)
class NestedSets:
    """Sets that each hold the first features of `ranking`, with patients split in two.

    `features` has one feature in each contiguous row. `patients` lists the training patients,
    for whom `residuals` are the outcome's, and then those held out.
    """

    features: Floats
    ranking: Indices
    patients: Indices
    residuals: Floats

    def compute_projections(self, sizes: Indices, count: int) -> Floats:
        """Sizes x components x held-out patients, for increasing `sizes`.

        A component is divided by its singular value, and correlates with the training residuals.
        """
        is_narrow = sizes <= len(self.residuals)
        by_features = (
            self._project_in_feature_space(sizes[is_narrow], count) if is_narrow.any() else ()
        )
        by_patients = (
            () if is_narrow.all() else self._project_in_patient_space(sizes[~is_narrow], count)
        )
        return np.array([*by_features, *by_patients])

    def _gather_features(self, start: int, stop: int) -> Floats:
        check_cancelled()
        return load_kernel("components").gather_features(
            self.features, self.ranking[start:stop], self.patients, len(self.residuals)
        )

    def _project_in_feature_space(self, sizes: Indices, count: int) -> Iterator[Floats]:
        """Every set's Gram matrix is a leading submatrix of the largest set's."""
        training, held_out = np.hsplit(self._gather_features(0, sizes[-1]), [len(self.residuals)])
        gram = training @ training.T
        residual_products = training @ self.residuals
        for size in sizes:
            check_cancelled()
            singular_values, loadings = compute_top_eigenvectors(gram, size, count)
            factors = np.copysign(
                invert_nonzero(singular_values), loadings @ residual_products[:size]
            )
            yield factors[:, np.newaxis] * loadings @ held_out[:size]

    def _project_in_patient_space(self, sizes: Indices, count: int) -> Iterator[Floats]:
        """One Gram matrix grows by each set's new features."""
        n_train = len(self.residuals)
        processed_count = 0
        gram = np.zeros((len(self.patients), n_train))
        update_gram_matrix = load_kernel("components").update_gram_matrix
        for size in sizes:
            for start in range(processed_count, size, FEATURE_BATCH_SIZE):
                update_gram_matrix(
                    gram, self._gather_features(start, min(start + FEATURE_BATCH_SIZE, size))
                )
            processed_count = size
            singular_values, vectors = compute_top_eigenvectors(gram, n_train, count)
            factors = np.copysign(invert_nonzero(singular_values**2), vectors @ self.residuals)
            yield factors[:, np.newaxis] * vectors @ gram[n_train:].T
