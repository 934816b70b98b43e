"""What to colour in IR and in C. The patterns are read by both Python and JavaScript, and each
group's name is a kind of token."""


def _any_of(**kinds: str) -> str:
    return "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())


_STRING = r'"(?:[^"\\\n]|\\.)*"'
_NUMBER = r"-?\b(?:0x[0-9A-Fa-f]+|\d+\.?\d*(?:[eE][-+]?\d+)?f?|inf|nan|true|false)\b"
VALUE = r"%[\w$.]+"

IR = _any_of(
    comment=r"//.*",
    symbol=rf"@(?:[\w$.]+|{_STRING})",
    string=_STRING,
    value=VALUE,
    type=r'\b(?:tensor|memref|vector)<(?:[^<>"\n]|"[^"\n]*")*>|\b(?:[su]?i\d+|b?f\d+|index)\b',
    attribute=r"#[\w$.]+|\b[A-Za-z_][\w$.]*(?= = )",
    op=r"\b[A-Za-z_]\w*\.[\w$.]+|\b(?:module|return|call)\b",
    number=_NUMBER,
)

C = _any_of(
    comment=r"//.*",
    string=_STRING,
    attribute=r"^#\w+|\b[A-Z][A-Z_]{2,}\b",
    type=r"\b(?:(?:u?i|b?f)\d+(?:x\d+)?|void|int|char|float|double|irc_call)\b",
    op=r"\b(?:for|if|else|while|break|return|const|static|struct|typedef)\b",
    symbol=r"\b(?:kernel|block)_\d+\b|\b[A-Za-z_]\w*(?=\()",
    number=_NUMBER,
)
