"""Read a config's YAML as people mean it."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from heldout.core.errors import HeldoutError


class _Loader(yaml.SafeLoader):
    """Keys stay as typed (`1.10`), and a repeated one is an error rather than a loss."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


# Plain values as in YAML 1.2. To PyYAML, a column named `no` is false, 010 is 8 and 1e-3 is text.
_PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+(_[0-9]+)*",
    "float": r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.inf)|\.nan",
    "merge": "<<",
}
PLAIN_VALUES = {f"tag:yaml.org,2002:{tag}": re.compile(f"({p})$") for tag, p in _PATTERNS.items()}
for _tag, _pattern in PLAIN_VALUES.items():
    _Loader.add_implicit_resolver(_tag, _pattern, None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def _advice(error: Exception, path: Path) -> str:
    """The causes that an editor does not show."""
    if isinstance(error, yaml.reader.ReaderError):
        return " Save it as UTF-8."
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if "\N{NO-BREAK SPACE}".encode() in line:
            return f"\nLine {number} has a no-break space, as text copied from a web page may."
    return ""


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HeldoutError(f"There is no {path}. `heldout init` writes an example to start from.")
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise HeldoutError(f"{path} is not valid YAML: {error}{_advice(error, path)}") from None
    if not isinstance(content, dict):
        raise HeldoutError(f"{path} should hold keys such as `data:` and `models:`.")
    return content


def read_value(text: str) -> Any:
    """One value, as it would be read after a key's colon."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise HeldoutError(f"{text} is not valid YAML: {error}") from None
