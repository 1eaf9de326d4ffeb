"""The pickled state of public objects: a versioned record of dicts, arrays and pandas objects.

The names in `KINDS` and the fields of their classes are the format. To change one, raise `VERSION`
and convert the older records in `Stored.__setstate__`.
"""

from typing import Any

from errorfloor.core.dependence import Dependence
from errorfloor.core.records import Record
from errorfloor.core.sample import Sample
from errorfloor.data.grouping import Grouping
from errorfloor.data.labels import Labels
from errorfloor.inference.excess_risk import Difference, ExcessRisk, Loss, NoExcessRisk
from errorfloor.inference.figures import Figures, Unseen
from errorfloor.inference.metrics import Metric
from errorfloor.inference.parameters import NormalInterval, ParameterInterval, Parameters

VERSION = 1
KIND = "__kind__"
KINDS: dict[str, type] = {
    "sample": Sample,
    "dependence": Dependence,
    "labels": Labels,
    "grouping": Grouping,
    "figures": Figures,
    "parameters": Parameters,
    "parameter interval": ParameterInterval,
    "normal interval": NormalInterval,
    "excess risk": ExcessRisk,
    "no excess risk": NoExcessRisk,
    "difference": Difference,
    "loss": Loss,
    "unseen": Unseen,
    "metric": Metric,
}
NAMES = {cls: name for name, cls in KINDS.items()}


class Stored:
    """Pickles as a record. A subclass sets `__module__` to "errorfloor", its lasting address."""

    def _state(self) -> Record:
        return vars(self)

    def _restore(self, state: Record) -> None:
        vars(self).update(state)

    def __getstate__(self) -> Record:
        return {"version": VERSION, "state": _pack(self._state())}

    def __setstate__(self, record: Record) -> None:
        if record["version"] > VERSION:
            raise ValueError("These results were stored by a newer errorfloor. Upgrade it.")
        self._restore(_unpack(record["state"]))


def _pack(value: Any) -> Any:
    if type(value) in NAMES:
        return {KIND: NAMES[type(value)], **_pack(vars(value))}
    return {key: _pack(item) for key, item in value.items()} if type(value) is dict else value


def _unpack(value: Any) -> Any:
    if type(value) is not dict:
        return value
    fields = {key: _unpack(item) for key, item in value.items()}
    return KINDS[fields.pop(KIND)](**fields) if KIND in fields else fields
