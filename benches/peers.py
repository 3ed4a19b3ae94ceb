"""Other programs, each run as a process of its own so that all its CPU time counts.

usage: peers.py export NAME URL TABLE FILE | peers.py checksum FILE
"""

import os
import sys
from importlib import import_module
from typing import Any
from urllib.parse import unquote, urlsplit

BATCH_ROWS = 65_536
EXPORTERS = ["mssql-python", "mssql-python-rs", "mssql-python-rs, tuned", "connectorx"]


def batches_of(name: str, url: str, query: str) -> Any:
    if name == "connectorx":
        return import_module("connectorx").read_sql(url, query, return_type="arrow").to_reader()
    os.environ["MSSQL_PYTHON_NATIVE_PROVIDER"] = "mssql-odbc" if "-rs" in name else "msodbcsql18"
    driver, address = import_module("mssql_python"), urlsplit(url)
    login = f"UID={address.username};PWD={unquote(address.password or '')};Encrypt=yes;TrustServerCertificate=yes"
    text = f"Server={address.hostname},{address.port};Database={address.path[1:]};{login}"
    connection = driver.connect(text, autocommit=True, attrs_before={driver.SQL_ATTR_PACKET_SIZE: 32_767})
    return connection.cursor().execute(query).arrow_reader(BATCH_ROWS)


def export(name: str, url: str, table: str, file: str) -> None:
    """Tuned, pyarrow builds no dictionaries and stores small decimals as integers."""
    batches = batches_of(name, url, f"SELECT * FROM {table}")
    tuning = {"use_dictionary": False, "store_decimal_as_integer": True} if "tuned" in name else {}
    with import_module("pyarrow.parquet").ParquetWriter(file, batches.schema, compression="snappy", **tuning) as out:
        for batch in batches:
            out.write_batch(batch)


def checksum(file: str) -> None:
    """DuckDB's quickest way to a sum of each row's MD5."""
    query = "SELECT count(*), sum(md5_number_lower(concat_ws('|', *COLUMNS(*)))) FROM read_parquet(?)"
    import_module("duckdb").execute(query, [file]).fetchall()


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(*sys.argv[2:])
    else:
        checksum(*sys.argv[2:])
