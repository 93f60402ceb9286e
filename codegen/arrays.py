"""Array types shared by every layer, and their form in stored records."""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def _array(dtype: type, value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    if array.size and not np.can_cast(array.dtype, dtype):
        raise ValueError(f"expected an array of {dtype.__name__}")
    return array.astype(dtype)


_AS_LIST = PlainSerializer(np.ndarray.tolist, return_type=list)
StoredFloats = Annotated[Floats, PlainValidator(partial(_array, np.float64)), _AS_LIST]
StoredInts = Annotated[Ints, PlainValidator(partial(_array, np.int64)), _AS_LIST]


class Record(BaseModel):
    """An immutable value that can be stored as JSON and is validated when read back."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="constants", defer_build=True
    )

    def changed(self, **fields: Any) -> Self:
        """A validated copy with some fields replaced. Unlike `model_copy`, it keeps no cache."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | fields
        )
