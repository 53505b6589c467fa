"""The kernels in plain NumPy: the readable statement of what each native one computes."""
