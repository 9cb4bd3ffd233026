import warnings

import pytest

from ratefit import RatefitWarning
from ratefit.data.reading import read


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def columns(saved):
    """Read a file as lists by name. It must be read in silence, or with one warning that holds `says`."""

    def run(content, says=None, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RatefitWarning)
            frame = read(saved(content), **options)
        said = [str(warning.message) for warning in caught if warning.category is RatefitWarning]
        assert len(said) == (says is not None), said
        assert says is None or says in said[0]
        return frame.to_dict(as_series=False)

    return run
