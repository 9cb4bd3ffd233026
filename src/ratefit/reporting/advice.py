"""Advice that was written for a programmer, put for a reader who writes no code."""

_IN_WORDS = {
    "; tidy(cluster=...) allows for that": ", and the intervals here do not allow for that",
    'see tidy(vcov="HC3"), or ': "use robust standard errors, or ",
    'see tidy(vcov="HC3")': "robust standard errors would allow for it",
    ' So can predict(type="original").': " Predictions on the original scale can mislead too.",
    ", so look at plot.residuals() instead": ", so judge by the residuals above",
    "with s() or cred()": "with smooth or credibility terms",
    'family="quasipoisson"': "the quasipoisson family",
    'family="quasibinomial"': "the quasibinomial family",
    "refit() gives": "a refit without the penalty gives",
}


def without_code(text: str) -> str:
    for code, words in _IN_WORDS.items():
        text = text.replace(code, words)
    return text
