"""The size of a column's numbers in each stacked file. One file in another unit hardly moves the whole."""

import math
from collections import defaultdict

import numpy as np
import pyarrow as pa

from toolkiln.tools.data import FileScale

_SAMPLE = 1000  # Rows of each file.


def magnitudes(numbers: np.ndarray) -> np.ndarray:
    """log10 |x|, without zeros and missing values."""
    logs: np.ndarray = np.log10(np.abs(numbers[np.isfinite(numbers) & (numbers != 0)]))
    return logs


class FileScales:
    def __init__(self) -> None:
        # By column and file: the count, sum and sum of squares of log10 |x|.
        self._sums: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))

    def add(self, file: str, file_rows: int, batch: pa.RecordBatch) -> None:
        for name, cells in zip(batch.schema.names, batch.columns, strict=True):
            if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
                sample = cells.to_numpy(zero_copy_only=False)[:: max(1, file_rows // _SAMPLE)].astype(float)
                logs = magnitudes(sample)
                self._sums[name][file] += (len(logs), logs.sum(), logs @ logs)

    def extremes(self, column: str) -> list[FileScale]:
        """The files with the smallest and the largest numbers, allowing for chance in short files."""
        sums = {file: sums for file, sums in self._sums[column].items() if sums[0] > 1}
        if len(sums) < 2:
            return []
        count, total, squares = np.array(list(sums.values())).T
        means = total / count
        deviation = math.sqrt(max(0, (squares - total * means).sum()) / (count - 1).sum())  # Within files.
        margins, files = 3 * deviation / np.sqrt(count), list(sums)
        return [
            FileScale(file=files[at], mean=means[at], deviation=deviation, count=int(count[at]))
            for at in (np.argmin(means + margins), np.argmax(means - margins))
        ]
