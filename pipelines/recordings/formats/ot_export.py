"""The MATLAB files that OT Bioelettronica's software exports: one table, and a description of each column."""

import dataclasses
import re

from nervelane.pipelines.channels.units import microvolts_per
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.contents import Column, Contents
from nervelane.pipelines.recordings.formats import arrays
from nervelane.pipelines.recordings.options import ReadOptions

_DESCRIPTION = re.compile(r"(.*?)\s*(?:\[\s*([^\[\]]*?)\s*\])?\s*", re.DOTALL)
_ELECTRODE = re.compile(r"\(\d+\)$")
_DERIVED = re.compile(r"decomposition|acquired data|performed path|requested path", re.IGNORECASE)


def is_export(found: arrays.Arrays, options: ReadOptions) -> bool:
    """Whether a file's variables are those of one."""
    has_all = {"Data", "Description", "SamplingFrequency"} <= found.keys()
    return has_all and found["Description"].dtype.kind == "U" and options.variable in (None, "Data")


def contents_of(name: str, found: arrays.Arrays, options: ReadOptions) -> Contents:
    """The signal is the numbered electrodes. Forces, auxiliary inputs and earlier decompositions are not."""
    source, texts = arrays.source_of(name, found, "Data", options), found["Description"].ravel().tolist()
    if len(texts) != (count := sum(column.group == "Data" for column in source.columns)):
        raise RecordingError(
            f"{name} has {count} columns of Data, but {len(texts)} descriptions. Export it again."
        )
    described = [_column(column, text) for column, text in zip(source.columns, texts, strict=False)]
    if any(column.role == "signal" and _ELECTRODE.search(column.name) for column in described):
        described = [
            each if _ELECTRODE.search(each.name) else dataclasses.replace(each, role="other")
            for each in described
        ]
    return dataclasses.replace(source, columns=[*described, *source.columns[count:]])


def _column(column: Column, description: str) -> Column:
    parts = _DESCRIPTION.fullmatch(description)
    assert parts is not None
    title, unit = parts[1].strip(), parts[2] or ""
    is_signal = microvolts_per(unit) is not None and not _DERIVED.search(title)
    return dataclasses.replace(column, name=title, unit=unit, role="signal" if is_signal else "other")
