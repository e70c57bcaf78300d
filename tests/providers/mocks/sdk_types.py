"""Validates JSON against an SDK's `TypedDict` parameter types. Unlike a type checker, it rejects unknown keys."""

import functools
import types
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin

from typing_extensions import Required, get_type_hints, is_typeddict  # noqa: UP035


def find_type_error(value, expected_type, path="body"):
    """Return a description of the first difference between `value` and `expected_type`, or None."""
    origin = get_origin(expected_type)
    arguments = get_args(expected_type)
    if expected_type in (Any, object):
        return None
    if is_typeddict(expected_type):
        return _find_object_error(value, expected_type, path)
    if origin in (Union, types.UnionType):
        return _find_union_error(value, arguments, path)
    if origin is Literal:
        return None if value in arguments else f"{path}: {value!r} is not one of {arguments}"
    if origin in (dict, Mapping):
        return None if isinstance(value, dict) else f"{path}: expected an object"
    if origin is not None:
        return _find_array_error(value, arguments[0], path)
    if type(value) is expected_type or (expected_type is float and type(value) is int):
        return None
    return f"{path}: expected {expected_type.__name__}, got {type(value).__name__}"


@functools.cache
def _get_fields(typed_dict):
    """Return the type of each key of `typed_dict`, and the required keys."""
    # The SDKs postpone annotations, so `__required_keys__` does not reflect `Required`.
    required_keys = set()
    for key, annotation in get_type_hints(typed_dict, include_extras=True).items():
        if get_origin(annotation) is Required:
            required_keys.add(key)
    return get_type_hints(typed_dict), required_keys


def _find_object_error(value, typed_dict, path):
    if not isinstance(value, dict):
        return f"{path}: expected an object"
    field_types, required_keys = _get_fields(typed_dict)
    for key, item in value.items():
        if key not in field_types:
            return f"{path}.{key}: unknown key"
        if error := find_type_error(item, field_types[key], f"{path}.{key}"):
            return error
    if missing_keys := required_keys - value.keys():
        return f"{path}.{min(missing_keys)}: required key is missing"
    return None


def _find_array_error(value, item_type, path):
    if not isinstance(value, list):
        return f"{path}: expected an array"
    for index, item in enumerate(value):
        if error := find_type_error(item, item_type, f"{path}.{index}"):
            return error
    return None


def _find_union_error(value, members, path):
    errors = []
    for member in members:
        if _has_other_discriminator(value, member):
            continue
        error = find_type_error(value, member, path)
        if error is None:
            return None
        errors.append(error)
    # The error with the deepest path belongs to the closest member.
    return max(errors, key=lambda error: error.split(":")[0].count("."), default=f"{path}: unknown `type` or `role`")


def _has_other_discriminator(value, member):
    if not (isinstance(value, dict) and is_typeddict(member)):
        return False
    field_types, _ = _get_fields(member)
    for key in ("type", "role"):
        if key in value and key in field_types and find_type_error(value[key], field_types[key]):
            return True
    return False
