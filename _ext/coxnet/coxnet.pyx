"""Penalised Cox regression along a path of penalties."""

include "likelihood.pxi"
include "curvature.pxi"
include "screen.pxi"
include "path.pxi"
