"""Makes the length ratio of a pair mean the same in all languages."""

from paratune.text.languages import Languages, primary_language

# How many words a language uses for one English word, as `count_words` counts them. Each figure
# is the median over the 1,997 sentences of NTREX-128. Those from 0.84 to 1.2 are left out.
_WORDS_PER_ENGLISH_WORD = {
    "am": 0.77, "ba": 0.80, "bo": 1.40, "dv": 0.82, "et": 0.78, "fi": 0.73, "fj": 1.38, "he": 0.83,
    "hi": 1.23, "hmn": 1.63, "ka": 0.79, "kk": 0.82, "km": 1.28, "kn": 0.77, "ko": 0.74,
    "ky": 0.80, "lt": 0.83, "mi": 1.36, "ml": 0.74, "my": 1.37, "nd": 0.78, "nso": 1.30,
    "om": 0.79, "ps": 1.29, "sm": 1.39, "ss": 0.73, "ta": 0.80, "te": 0.76, "tn": 1.55,
    "to": 1.48, "tr": 0.82, "tt": 0.81, "ty": 1.68, "ur": 1.28, "ve": 1.26, "vi": 1.42,
    "xh": 0.72, "yo": 1.21, "zu": 0.70,
}  # fmt: skip


def usual_ratio(languages: Languages) -> float:
    """Returns the source's words divided by the target's, for a typical translation."""
    source, target = (
        _WORDS_PER_ENGLISH_WORD.get(primary_language(code), 1.0)
        for code in (languages.source, languages.target)
    )
    return source / target
