import threading
from contextlib import ExitStack, contextmanager

import pytest
from django.utils.module_loading import import_string

from ratings.operations.scheduler import JOBS, Job, run_scheduler
from tests.support.sites import wait_until

calling_threads = []


def record_call():
    calling_threads.append(threading.current_thread())


def raise_error():
    raise ValueError("Expected failure")


@pytest.fixture(autouse=True)
def clear_calls():
    calling_threads.clear()


@contextmanager
def start_thread(*functions):
    jobs = [Job(f"{__name__}.{function.__name__}", 0.01) for function in functions]
    stop_event = threading.Event()
    thread = threading.Thread(target=run_scheduler, args=(jobs, stop_event), daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop_event.set()


def test_failing_job_is_logged_and_all_jobs_continue(caplog):
    with start_thread(raise_error, record_call) as thread:
        wait_until(lambda: len(calling_threads) > 2 and len(caplog.records) > 2)
    thread.join()
    assert "raise_error" in caplog.records[0].getMessage()
    assert caplog.records[0].exc_info[0] is ValueError


def test_second_scheduler_runs_only_after_first_exits():
    first_scheduler = ExitStack()
    first = first_scheduler.enter_context(start_thread(record_call))
    wait_until(lambda: calling_threads)
    with start_thread(record_call) as second:
        call_count = len(calling_threads)
        wait_until(lambda: len(calling_threads) > call_count + 5)
        assert set(calling_threads) == {first}
        first_scheduler.close()
        wait_until(lambda: second in calling_threads)
    second.join()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.function_path)
def test_registered_job_runs_without_arguments(job, caplog):
    import_string(job.function_path)()
    assert not caplog.records
