"""The kernels in Cython, compiled into one folder for each instruction set."""
