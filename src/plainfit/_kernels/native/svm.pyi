from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.intp]

QUICK_SWEEPS: bool

class Table:
    @staticmethod
    def dense(X: NDArray[Any], centre: _Floats, bias: float) -> Table: ...
    @staticmethod
    def sparse(
        indptr: NDArray[np.int64],
        indices: NDArray[np.int32],
        values: _Floats | None,
        row_scale: _Floats | None,
        width: int,
        bias: float,
    ) -> Table: ...
    def norms(self, rows: _Indices, out: _Floats) -> None: ...
    def scores(self, rows: _Indices, weights: _Floats, out: _Floats) -> None: ...
    def predict(self, start: int, coef: _Floats, intercepts: _Floats, out: _Floats) -> None: ...
    def add_rows(self, rows: _Indices, factors: _Floats, out: _Floats) -> None: ...
    def add_squares(self, rows: _Indices, factors: _Floats, out: _Floats) -> None: ...
    def add_projections(
        self, rows: _Indices, factors: _Floats, direction: _Floats, out: _Floats
    ) -> None: ...
    def add_products(self, rows: _Indices, factors: _Floats, out: _Floats) -> None: ...
    def sweep(
        self,
        rows: _Indices,
        signs: _Floats,
        costs: _Floats,
        norms: _Floats,
        pulls: _Floats,
        weights: _Floats,
        squared: bool,
        stiffness: float,
        stride: float,
        drop_beyond: float,
        urgencies: _Floats,
    ) -> tuple[float, float]: ...

def assess(
    scores: _Floats, signs: _Floats, costs: _Floats, pulls: _Floats, squared: bool
) -> tuple[float, float, float]: ...
def inner(a: _Floats, b: _Floats) -> float: ...
def advance(vector: _Floats, direction: _Floats, step: float) -> None: ...
def highest(scores: NDArray[Any], out: _Indices) -> None: ...
def respond(
    scores: _Floats,
    signs: _Floats,
    costs: _Floats,
    targets: _Floats,
    slope: float,
    cap: float,
    pulls: _Floats,
    curvatures: _Floats,
) -> None: ...
def probe(
    scores: _Floats,
    signs: _Floats,
    costs: _Floats,
    targets: _Floats,
    slope: float,
    cap: float,
    changes: _Floats,
    step: float,
) -> tuple[float, float]: ...
def solve(products: _Floats, ridge: _Floats, vector: _Floats) -> None: ...
