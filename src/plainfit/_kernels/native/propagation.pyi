from plainfit._kernels.fallback.propagation import Run as Run
from plainfit._kernels.fallback.propagation import column_sums as column_sums
from plainfit._kernels.fallback.propagation import predict as predict
