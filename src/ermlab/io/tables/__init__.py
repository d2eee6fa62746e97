"""Tables as people save them. docs/tables.md has the rules.

A file becomes a `Grid` of cells: `delimited`, `workbook` and `parquet` give its rows, `header`
finds where the table starts, and `margins` what is no data in it. A `Table` then reads the grid's
columns as `numbers`, `dates` or text.
"""

from ermlab.io.tables.files import read_table, write_column
from ermlab.io.tables.table import Table

__all__ = ["Table", "read_table", "write_column"]
