import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rmtsym.core.threads import threads_by_size


def threads(*_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("shape", "expected"), [((50, 5000), 1), ((1000, 1000), 2)])
def test_only_a_small_job_is_held_to_one_thread_and_the_limit_is_put_back(shape, expected):
    with threadpool_limits(2):
        assert threads_by_size(threads)(np.empty(shape)) == {expected}
        assert threads() == {2}
