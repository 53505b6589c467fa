"""The parts of the estimator protocol that need scikit-learn's own classes.

Only scikit-learn, or a user who is working with it, calls the functions that import it.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from typing import Any

SETTINGS_KEPT_BY_CLONE = frozenset({"_sklearn_output_config", "_requested_metadata"})
_ROUTED_METHODS = ("fit", "partial_fit", "score")


def make_tags(role: str | None, transforms: bool, changes: Mapping[str, object]) -> Any:
    """Return the tags of a model in this role, with `changes` made by dotted path."""
    from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags, TransformerTags

    tags = Tags(
        estimator_type=role,
        target_tags=TargetTags(required=role is not None),
        transformer_tags=TransformerTags() if transforms else None,
        classifier_tags=ClassifierTags() if role == "classifier" else None,
        regressor_tags=RegressorTags() if role == "regressor" else None,
    )
    for path, value in changes.items():
        group, _, name = path.rpartition(".")
        setattr(getattr(tags, group) if group else tags, name, value)
    return tags


def output_container(model: object) -> str:
    """Return what `set_output` chose for this model, or else scikit-learn's global choice."""
    if chosen := getattr(model, "_sklearn_output_config", None):
        return str(chosen["transform"])
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return "default" if get_config is None else str(get_config()["transform_output"])


def metadata_request(model: object) -> Any:
    """Describe the extra arguments that the model's methods take, and which were asked for."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(model).__name__)
    asked = getattr(model, "_requested_metadata", {})
    for method in _ROUTED_METHODS:
        for name in _extra_arguments(model, method):
            getattr(request, method).add_request(param=name, alias=asked.get((method, name)))
    return request


def request_metadata(model: Any, method: str, requests: Mapping[str, object]) -> None:
    """Record on the model which of a method's extra arguments it wants passed on."""
    if unknown := requests.keys() - set(_extra_arguments(model, method)):
        raise TypeError(f"{type(model).__name__}.{method} takes no {min(unknown)!r}.")
    asked = {(method, name): alias for name, alias in requests.items()}
    model._requested_metadata = getattr(model, "_requested_metadata", {}) | asked


def _extra_arguments(model: object, method: str) -> list[str]:
    if not hasattr(model, method):
        return []
    _, *parameters = inspect.signature(getattr(model, method)).parameters.values()
    return [p.name for p in parameters if p.name != "y" and p.kind is not p.VAR_KEYWORD]
