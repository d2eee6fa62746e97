import ctypes

import numpy as np
import pytest
import scipy

from ermlab.kernels.ensemble import cholesky


@pytest.mark.parametrize(("blas", "n_bytes"), [({}, 4), ({"cython blas ilp64": True}, 8)])
def test_integers_are_as_wide_as_scipy_says(blas, n_bytes, monkeypatch):
    seen = []
    monkeypatch.setattr(scipy, "show_config", lambda mode: {"Build Dependencies": {"blas": blas}})
    monkeypatch.setattr(cholesky, "_integer_type", cholesky._integer_type.__wrapped__)
    monkeypatch.setattr(cholesky, "_routine", lambda *_: lambda *given: seen.extend(given))
    cholesky.factor(np.eye(3, dtype=np.float32))
    assert [ctypes.sizeof(seen[k]._obj) for k in (1, 3, 4)] == [n_bytes] * 3
