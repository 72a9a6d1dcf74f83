"""From a file or a frame to typed columns: a format's reader → Raw → `read_raw` → Table.

A reader only finds the cells. What they mean is decided in one place for every format.
"""

from boostbench.data.reading.formats import open_file, open_frame, open_openml
from boostbench.data.reading.raw import Raw
from boostbench.data.reading.table import Table, read_raw

__all__ = ["Raw", "Table", "open_file", "open_frame", "open_openml", "read_raw"]
