"""A radiomics-like table: a few textures, each measured under many settings."""

import numpy as np
import pandas as pd

from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.types import Floats, Seed
from sssuperpca._utils.validation import check_integer, check_memory, check_number
from sssuperpca.datasets.cohort import Cohort, simulate_exponential_outcome

LATENT_FACTOR_COUNT = 6
# The settings form a grid, as of filters, voxel sizes, quantisers and grey levels.
SETTING_LEVELS = (5, 6, 2, 4)
MEAN_SURVIVAL_DAYS = 730.0


def make_radiomics(
    n_samples: int = 316,
    n_textures: int = 43,
    n_settings: int = 240,
    n_shapes: int = 23,
    *,
    n_informative: int = 2,
    effect: float = 0.6,
    censored: float = 0.35,
    random_state: Seed = None,
) -> Cohort:
    """Simulate a radiomics table of n_textures x n_settings + n_shapes features.

    The defaults give 10,343 features, as in Yan et al. (2020). Textures share six latent factors,
    and the settings of one texture are correlated at about 0.8. Columns differ in unit and
    skewness.

    Parameters
    ----------
    n_samples : int, default=316
        The number of patients.
    n_textures, n_settings, n_shapes : int
        The numbers of textures, of extraction settings per texture, and of shape features.
    n_informative : int, default=2
        The number of features with an effect: `volume`, then one setting of each texture in turn.
    effect : float, default=0.6
        Their log hazard ratio per standard deviation, before the skewing transform.
    censored : float, default=0.35
        The expected fraction of censored patients, under uniform censoring.
    random_state : int, Generator, RandomState or None
        The random seed.

    Returns
    -------
    Cohort
        The cohort, with times in days.
    """
    n_samples = check_integer("n_samples", n_samples, 2)
    n_textures = check_integer("n_textures", n_textures, 1)
    n_settings = check_integer("n_settings", n_settings, 1)
    n_shapes = check_integer("n_shapes", n_shapes, 0)
    check_memory(24 * n_samples * (n_textures * n_settings + n_shapes), "This simulation")
    candidates = ([0] if n_shapes else []) + [n_shapes + k * n_settings for k in range(n_textures)]
    informative = candidates[: check_integer("n_informative", n_informative, 0, len(candidates))]
    rng = make_rng(random_state)

    latent_factors = rng.normal(size=(n_samples, LATENT_FACTOR_COUNT))
    shapes = _mix_variance(
        latent_factors[:, :1], rng.normal(size=(n_samples, n_shapes)), rng.uniform(0, 0.8, n_shapes)
    )
    loadings = rng.normal(size=(LATENT_FACTOR_COUNT, n_textures))
    shared = latent_factors @ (loadings / np.linalg.norm(loadings, axis=0))
    textures = _mix_variance(shared, rng.normal(size=shared.shape), 0.5)
    values = np.hstack(
        [shapes, *(_simulate_settings(texture, n_settings, rng) for texture in textures.T)]
    )
    risk = check_number("effect", effect, -10, 10) * values[:, informative].sum(axis=1)

    skew = rng.uniform(0.05, 0.5, values.shape[1])
    values = np.exp(values * skew) * 10 ** rng.uniform(-2, 4, values.shape[1])
    names = [f"shape_{k:02}" if k else "volume" for k in range(n_shapes)] + [
        f"texture_{t:02}_setting_{s:03}" for t in range(n_textures) for s in range(n_settings)
    ]
    y = simulate_exponential_outcome(risk, censored, rng, MEAN_SURVIVAL_DAYS)
    return Cohort(pd.DataFrame(values, columns=names), y, risk, [names[k] for k in informative])


def _mix_variance(common: Floats, specific: Floats, common_fraction: Floats | float) -> Floats:
    """Unit variance, of which `common_fraction` is common."""
    return np.sqrt(common_fraction) * common + np.sqrt(1 - common_fraction) * specific


def _simulate_settings(texture: Floats, n_settings: int, rng: np.random.Generator) -> Floats:
    grid = np.unravel_index(np.arange(n_settings) % np.prod(SETTING_LEVELS), SETTING_LEVELS)
    effects = [
        rng.normal(size=(len(texture), count))[:, level]
        for count, level in zip(SETTING_LEVELS, grid, strict=True)
    ]
    by_level = np.sum(effects, axis=0) / np.sqrt(len(effects))
    variation = _mix_variance(by_level, rng.normal(size=(len(texture), n_settings)), 0.7)
    return _mix_variance(texture[:, np.newaxis], variation, 0.75)
