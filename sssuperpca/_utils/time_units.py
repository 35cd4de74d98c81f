"""Conversion between units of time."""

DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}


def normalize_time_unit(name: str, unit: object) -> str | None:
    """Return "days" for "Day" and the like. Any other text is only a label, and is unchanged."""
    if unit is None:
        return None
    if not isinstance(unit, str):
        raise ValueError(f"`{name}` must be text, such as 'days'; got {unit!r}.")
    plural = unit.strip().lower().removesuffix("s") + "s"
    return plural if plural in DAYS_PER_UNIT else unit


def get_conversion_factor(source: str | None, target: str | None) -> float | None:
    """Return the factor that converts times from `source` to `target`; None if one is unknown."""
    if source not in DAYS_PER_UNIT or target not in DAYS_PER_UNIT:
        return None
    return DAYS_PER_UNIT[str(source)] / DAYS_PER_UNIT[str(target)]
