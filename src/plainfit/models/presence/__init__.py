"""Text to rows of ones and zeros."""

from plainfit.models.presence.vectorizer import PresenceVectorizer

__all__ = ["PresenceVectorizer"]
