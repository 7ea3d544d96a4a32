"""Programs that pack many cases together take minutes to optimise, and run for only a moment."""

from dataclasses import replace

from heldout.cmdstan.compile import _main_object, compile_program


def compile_unoptimised(toolchain, program):
    plain = replace(
        toolchain, compile=[*toolchain.compile, "-O0"], main_object=str(_main_object(toolchain))
    )
    return compile_program(plain, program)
