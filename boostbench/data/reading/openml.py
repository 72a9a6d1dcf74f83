"""`openml:ID`: a data set from OpenML, through scikit-learn, which keeps a copy on disk."""

from dataclasses import replace

from boostbench.data.reading.formats import open_frame
from boostbench.data.reading.raw import Raw
from boostbench.errors import InputError


def open_openml(identifier: str) -> Raw:
    from sklearn.datasets import fetch_openml

    if not identifier.strip().isdecimal():
        raise InputError(f"openml: takes a data set's number, as in openml:31, not {identifier!r}")
    try:
        found = fetch_openml(data_id=int(identifier), as_frame=True, parser="pandas", n_retries=1)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot fetch OpenML data set {identifier}: {str(error).partition(chr(10))[0]}; "
            "download its ARFF or Parquet file, and give that"
        ) from error
    credit = [f"{found.details['name']}, from OpenML", found.details.get("licence")]
    return replace(
        open_frame(found.frame),
        target=found.target_names[0] if len(found.target_names) == 1 else None,
        credit="; ".join(filter(None, credit)),
    )
