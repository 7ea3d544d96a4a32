"""Write a config that `read_yaml` gives back as it was."""

from typing import Any

import yaml

from heldout.config.reading import PLAIN_VALUES


class _Dumper(yaml.SafeDumper):
    """It quotes text that either YAML 1.1 or 1.2 would take for a value, such as `no` or `1e3`."""


for _tag, _pattern in PLAIN_VALUES.items():
    _Dumper.add_implicit_resolver(_tag, _pattern, None)


def to_yaml(content: Any, **options: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **options)
