from threadpoolctl import threadpool_info, threadpool_limits

from viewkeel.model.threads import blas_threads_at_most, one_blas_thread


def fewest_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_the_limit_lasts_until_its_last_user_leaves_in_whatever_order():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert fewest_threads() == 1
        second.__exit__(None, None, None)
        assert fewest_threads() == 2


def test_the_lowest_limit_that_is_still_held_is_in_force():
    with threadpool_limits(3, "blas"), blas_threads_at_most(2):
        with one_blas_thread(), blas_threads_at_most(2):
            assert fewest_threads() == 1
        assert fewest_threads() == 2
