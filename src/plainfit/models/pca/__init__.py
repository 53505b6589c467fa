"""Principal component analysis."""

from plainfit.models.pca.model import PCA
from plainfit.models.pca.rotation import varimax

__all__ = ["PCA", "varimax"]
