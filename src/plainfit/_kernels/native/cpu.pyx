"""Which builds the processor and the operating system can run."""

cdef extern from "simd.h":
    bint cpu_has_avx2()
    bint cpu_has_avx512()


def instruction_sets():
    return ["baseline"] + ["avx2"] * cpu_has_avx2() + ["avx512"] * cpu_has_avx512()
