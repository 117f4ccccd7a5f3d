"""Lower-case spellings of true and false, in several languages."""

TRUE_TOKENS = (
    "1",
    "yes",
    "y",
    "true",
    "t",
    "x",
    "bought",
    "ja",
    "oui",
    "si",
    "sí",
    "sim",
    "да",
    "wahr",
)
FALSE_TOKENS = (
    "0",
    "no",
    "n",
    "false",
    "f",
    "not bought",
    "nein",
    "non",
    "não",
    "nao",
    "нет",
    "falsch",
)
