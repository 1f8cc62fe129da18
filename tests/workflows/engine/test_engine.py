"""The backlog and the executor, in this process."""

from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadzone import InputError, RunError
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.workflows.engine.backlog import FASTEST_GROWTH, Backlog
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.jobs import Delivery, Job, Order, fulfil


def count(start, stop):
    return bytes(range(start, stop))


def job(name="a", size=100, work=count, **options):
    return Job(key=content_key(name), name=name, size=size, work=work, **options)


def stored(journal, of):
    return b"".join(payload for _, _, payload in journal.blocks(of.key))


def failing_at(unit, error):
    def work(start, stop):
        if start <= unit < stop:
            raise error
        return count(start, stop)

    return work


@given(st.integers(1, 120), st.integers(1, 9), st.none() | st.integers(1, 50), st.sampled_from([1, 3]))
def test_the_bytes_do_not_depend_on_blocks_or_threads(size, grain, block, threads):
    with Executor(threads=threads) as executor:
        executor.run([only := job(size=size, grain=grain, block=block)], "Counting")
        assert stored(executor.journal, only) == count(0, size)


def test_only_what_the_journal_lacks_is_done_and_then_no_cluster_starts(tmp_path):
    journal, asked = Journal(tmp_path), []
    only = job(work=lambda start, stop: asked.extend(range(start, stop)) or count(start, stop))
    journal.append(only.key, 10, 60, count(10, 60))
    with Executor(journal) as executor:
        executor.run([job(), only], "Counting")
    assert sorted(asked) == [*range(10), *range(60, 100)]
    with Executor(Journal(tmp_path), connect=lambda: pytest.fail("connected")) as executor:
        executor.run([only], "Counting")
        assert stored(executor.journal, only) == count(0, 100)


@pytest.mark.parametrize(("error", "kind"), [(ArithmeticError("odd"), RunError), (InputError("odd"), InputError)])
def test_a_failure_is_named_after_the_other_jobs_finish(error, kind):
    bad, good = job("bad", work=failing_at(7, error)), job("good")
    with Executor() as executor, pytest.raises(kind, match=r"bad, fold 7 failed.*odd"):
        executor.run([bad, good], "Counting")
    assert (stored(executor.journal, bad), stored(executor.journal, good)) == (count(0, 7), count(0, 100))


def test_a_full_disk_stops_everything():
    with Executor() as executor, pytest.raises(OSError, match="full"):
        executor.run([job("bad", work=failing_at(0, OSError(28, "full"))), other := job()], "Counting")
    assert not stored(executor.journal, other)


@dataclass(kw_only=True, eq=False)
class Waiting(Job):
    on: Job

    def released(self, journal):
        return 0 if journal.missing(self.on.key, self.on.size) else self.size

    def arguments(self, start, journal):
        return (len(stored(journal, self.on)),)


def test_a_job_waits_for_the_one_that_it_needs():
    first = job()
    second = Waiting(key=content_key("b"), name="b", size=1, work=lambda start, stop, seen: bytes([seen]), on=first)
    with Executor() as executor:
        with pytest.raises(RunError, match="will never come"):
            executor.run([second], "Counting")
        executor.run([second, first], "Counting")
        assert stored(executor.journal, second) == bytes([100])


def test_blocks_grow_to_the_time_asked_and_price_the_rest():
    backlog, sizes = Backlog.of([job(size=10_000)], Journal()), []
    assert backlog.seconds_left() is None
    for _ in range(6):
        taken, order = backlog.take(seconds=1)
        sizes.append(order.stop - order.start)
        backlog.deliver(taken, order, Delivery(order.stop, b"", sizes[-1] / 256))
    assert sizes == [1, FASTEST_GROWTH, FASTEST_GROWTH**2, 256, 256, 256]
    assert backlog.seconds_left() == pytest.approx((10_000 - sum(sizes)) / 256)


def test_every_workload_is_tried_before_any_is_finished():
    backlog = Backlog.of([job(name, workload=name) for name in "ab"], Journal())
    assert [backlog.take(1)[0].name for _ in range(7)] == [*"aaabbb", "a"]


def test_a_task_that_runs_out_of_time_hands_the_rest_back():
    backlog = Backlog.of([only := job(block=50)], Journal())
    _, order = backlog.take(1)
    backlog.deliver(only, order, fulfil(count, Order(order.start, order.stop, 5, 0, ())))
    assert backlog.done == 5 and backlog.take(1)[1].start == 5
