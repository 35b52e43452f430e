import sys
from pathlib import Path

import pyarrow.parquet as pq

from parity_fixtures import tables

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, table in tables().items():
    pq.write_table(table, folder / f"{name}.parquet")
