"""`items.fields`: the paths in a store item's value whose texts are embedded."""

from collections.abc import Sequence

from .base import Codec

INDEX_FIELDS: Codec[Sequence[str]] = Codec(name="list of index fields", write=list, readers=[list])
