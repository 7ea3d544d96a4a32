"""What a config adds to the commands that build one model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BuildOptions:
    stanc: tuple[str, ...] = ()
    compiler: tuple[str, ...] = ()
    header: str = ""  # C++ that defines the functions which the program only declares

    @property
    def key_parts(self) -> list["BuildOptions"]:
        """Empty by default, so that the keys of stored draws and executables stay as they were."""
        return [self] * (self != NO_OPTIONS)


NO_OPTIONS = BuildOptions()
