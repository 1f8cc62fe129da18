import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import ttest_1samp

from deadzone.tasks.decisions.blocks import block_p_value, spatial_blocks


def test_it_is_a_t_test_of_blocks_that_share_out_the_rows():
    random = np.random.default_rng(0)
    blocks, gaps = spatial_blocks(random.uniform(size=(203, 2))), random.normal(0.1, size=203)
    assert len(blocks) == 16 and sorted(np.concatenate(blocks)) == list(range(203))
    assert block_p_value(gaps, blocks) == pytest.approx(ttest_1samp([gaps[rows].mean() for rows in blocks], 0).pvalue)


def test_errors_that_cluster_do_not_make_equal_models_differ():
    random = np.random.default_rng(1)
    points = random.integers(0, 100, (800, 2))
    blocks = spatial_blocks(points)
    fields = [gaussian_filter(random.normal(size=(100, 100)), 3)[tuple(points.T)] for _ in range(200)]
    assert np.mean([ttest_1samp(gaps, 0).pvalue < 0.05 for gaps in fields]) > 0.3
    assert np.mean([block_p_value(gaps, blocks) < 0.05 for gaps in fields]) < 0.12
