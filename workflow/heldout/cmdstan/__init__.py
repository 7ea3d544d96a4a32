"""The toolchain: compiling programs, running them and reading their draws."""
