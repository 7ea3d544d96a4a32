"""Quote Stan's own words."""

import re

_PLACE = re.compile(r"\(in '[^']*', line (\d+), column[^)]*\)")


def quote(console: str, program: str) -> str:
    """Stan's last distinct complaints, each with the statement at fault.

    Line numbers refer to the formatted program, not the user's file, so the line itself is shown.
    """
    lines = program.splitlines()

    def statement(place: re.Match[str]) -> str:
        number = int(place[1])
        return f"(at `{lines[number - 1].strip()}`)" if 0 < number <= len(lines) else ""

    complaints = {}
    for line in console.splitlines():
        if re.search("Exception|Error|evaluates to|not finite|[Ff]ailed|improper", line):
            text = _PLACE.sub(statement, line.strip())
            complaints[re.sub(r"[-\d.e+]+", "", text)] = text
    return "".join(f"\n  Stan: {text[:400]}" for text in list(complaints.values())[-3:])
