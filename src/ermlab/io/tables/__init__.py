"""Tables as people save them. docs/tables.md has the rules.

A file becomes a `Grid` of cells. `delimited` and `workbook` give its `rows`, `header` finds where
the table starts, and `margins` what is no data in its `blocks`; `parquet` needs none of that. A
`Table` is some rows of the grid, whose `spelling` turns cells into `numbers` and `dates`.
"""

from ermlab.io.tables.files import read_table
from ermlab.io.tables.table import Table

__all__ = ["Table", "read_table"]
