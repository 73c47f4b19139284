"""What scikit-learn asks of a classifier, without needing it or paying for its import.

Its estimator checks look for certain words in refusals, so the messages here have them.
"""

import functools
import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eran_driver.errors import InputError


def tags() -> Any:
    from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(),
        input_tags=InputTags(three_d_array=True),
    )


def _exceptions() -> Any:
    """scikit-learn's module of them. Only a caller that has imported it could catch one."""
    return sys.modules.get("sklearn.exceptions")


@functools.cache
def _also(kind: type[Exception]) -> type[InputError]:
    """An InputError that is of `kind` too. Sent to another process, it arrives as `kind`."""
    methods = {"__reduce__": lambda error: (kind, error.args)}
    return type(kind.__name__, (InputError, kind), methods)


def not_fitted() -> InputError:
    kind = _also(_exceptions().NotFittedError) if _exceptions() else InputError
    return kind("this CCNN is not fitted; call fit or CCNN.load first")


def dense(given: Any) -> NDArray[Any]:
    """The samples as an array, with the mixed types of a DataFrame's columns made floats."""
    if hasattr(given, "toarray"):
        raise InputError("sparse samples are not supported; convert them with toarray()")
    try:
        values = np.asarray(given)
        values = values.astype(np.float64) if values.dtype.kind == "O" else values
    except (TypeError, ValueError) as error:
        kind = _also(TypeError) if isinstance(error, TypeError) else InputError
        raise kind(f"the samples are not an array of numbers ({error})") from None
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported; give real numbers")
    if values.ndim == 1:
        raise InputError("Reshape your data: the samples' first axis counts them, even if one")
    if values.ndim == 2 and values.shape[1] == 0:
        raise InputError(
            f"found 0 feature(s) (shape={values.shape}) while a minimum of 1 is required."
        )
    return values


def column_names(given: Any) -> tuple[str, ...] | None:
    names = tuple(getattr(given, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def other_columns(names: tuple[str, ...], fitted: tuple[str, ...]) -> str:
    odd = sorted(set(names) ^ set(fitted))
    cause = f"only one of them has {odd[0]!r}" if odd else "their order differs"
    return f"the columns are not those of the training table: {cause}"


def encode(given: ArrayLike | None, count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The classes, and each label's position among them."""
    if given is None:
        raise InputError("a CCNN requires y to be passed, but the target y is None; give labels")
    labels = np.asarray(given)
    if labels.dtype.kind == "O":
        if any(label != label for label in labels.flat if isinstance(label, float)):
            raise InputError("the labels hold NaN; give each sample its class")
        labels = np.array(labels.tolist())
    if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biufU":
        raise InputError(
            f"the labels hold {labels.dtype} in the shape {labels.shape}; give one number or name "
            f"for each of the {count} images"
        )
    if labels.ndim == 2 and _exceptions():
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, _exceptions().DataConversionWarning, stacklevel=3)
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.rint(labels))).all():
        raise InputError(
            "the labels are continuous: they hold infinity, NaN or fractions; "
            "give each image its class"
        )
    classes, targets = np.unique(labels.ravel(), return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"the training labels hold one class, {classes[0]}; all others are absent")
    return classes, targets.astype(np.int64)
