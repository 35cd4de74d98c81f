"""Cox models: one with several columns, and many with one column each."""

include "model.pxi"
include "univariate.pxi"
include "risk_set_sums.pxi"
