"""The calls into the `htcondor` package. They run only in a child process."""

import json
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from scalewatch.batch.htcondor.bindings import installed_module
from scalewatch.batch.htcondor.reader import Ad

_AD_TYPES = {"submitters": "Submitter", "schedd": "Schedd", "slots": "Startd"}


def _module() -> Any:
    return import_module(installed_module() or "htcondor")


def _connect(schedd: list[Any]) -> Any:
    htcondor, (name, default) = _module(), schedd
    if default and not htcondor.param.get("SCHEDD_HOST"):
        return htcondor.Schedd()
    location = htcondor.Collector().locate(htcondor.DaemonTypes.Schedd, name)
    if location is None:  # htcondor2 would take that to mean the default schedd
        raise LookupError(f"the collector has no record of {name}")
    return htcondor.Schedd(location)


def _plain(ads: Iterable[Any]) -> list[Ad]:
    return [json.loads(ad.printJson(), strict=False) for ad in ads]


def version() -> str:
    return str(_module().version())


def config(names: list[str]) -> dict[str, str]:
    settings = _module().param
    values = {name: str(settings.get(name) or "") for name in names}
    # The older module gives a default such as $(CONDOR_HOST) as it is, when it expands to nothing.
    return {name: value for name, value in values.items() if value and "$(" not in value}


def collector(kind: str, constraint: str, attributes: list[str]) -> list[Ad]:
    htcondor = _module()
    ad_type = getattr(htcondor.AdTypes, _AD_TYPES[kind])
    return _plain(htcondor.Collector().query(ad_type, constraint, attributes))


def queue(schedd: list[Any], constraint: str, attributes: list[str]) -> list[Ad]:
    return _plain(_connect(schedd).query(constraint, attributes))


def history(
    schedd: list[Any], constraint: str, attributes: list[str], until: str, most: int
) -> list[Ad]:
    return _plain(_connect(schedd).history(constraint, attributes, match=most, since=until))


def remove(schedd: list[Any], constraint: str, reason: str) -> None:
    htcondor = _module()
    # htcondor2 drops a reason unless it comes paired with a code.
    why = (reason, 0) if htcondor.__name__ == "htcondor2" else reason
    totals = _connect(schedd).act(htcondor.JobAction.Remove, constraint, why)
    if totals is not None and totals.get("TotalPermissionDenied"):
        raise PermissionError("the schedd does not let you remove these jobs")
