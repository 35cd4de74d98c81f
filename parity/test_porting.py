"""The R and Python scripts of the porting guide, porting.md, give the same results."""

import re
from pathlib import Path

from matplotlib import pyplot

PAGE = next((Path(__file__).parents[1] / "docs").rglob("porting.md")).read_text("utf-8")
SCRIPTS = {
    language: re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    for language in ("r", "python")
}


def run_scripts(R, n_blocks, result_code):
    script = "".join(SCRIPTS["r"][:n_blocks])
    expected = R(f"pdf(NULL); capture.output({{\n{script}}}); dev.off(); {result_code}")
    actual = {}
    exec("".join(SCRIPTS["python"][:n_blocks]), actual)
    pyplot.close("all")
    return actual, expected


def test_boosting_and_stability_selection(R):
    actual, expected = run_scripts(
        R, 2, "list(mstop(model), beta, curves$surv, stable$phat, lenient$selected - 1)"
    )
    results = [
        actual["model"].mstop,
        actual["beta"],
        actual["curves"].surv,
        actual["stable"].phat,
        actual["lenient"].selected,
    ]
    for value, expected_value in zip(results, expected, strict=True):
        R.check("the scripts of the porting guide", "mboost::glmboost", value, expected_value, 1e-9)


def test_supervised_components(R):
    actual, expected = run_scripts(R, 3, "list(tuned$scor, cut, scores$v.pred, reduced$v.test)")
    results = [
        actual["tuned"].scor,
        actual["cut"],
        actual["scores"].v_pred,
        actual["reduced"].v_test,
    ]
    for value, expected_value, tolerance in zip(
        results, expected, [1e-6, 1e-9, 1e-9, 1e-9], strict=True
    ):
        R.check(
            "the scripts of the porting guide",
            "superpc::superpc.cv",
            value,
            expected_value,
            tolerance,
        )
