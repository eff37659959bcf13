import numpy as np
import pytest
import scipy.sparse as sp

from nearwise.graph.products import times


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 31, 32, 33, 80])
def test_a_product_equals_scipys_at_any_width(width, dtype):
    rng = np.random.default_rng(width)
    matrix = sp.csr_array(rng.random((37, 20)) * (rng.random((37, 20)) < 0.1))
    block = np.asfortranarray(rng.normal(size=(20, width)), dtype)
    found = times(matrix, block)
    assert found.dtype == dtype
    np.testing.assert_allclose(found, matrix @ block, atol=1e-5)
