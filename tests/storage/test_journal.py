import pytest

from deadzone.storage.atomic import atomic_write
from deadzone.storage.journal import Journal

KEY = "ab" * 16
BLOCKS = [(4, 6, b"ef"), (0, 3, b"abc"), (6, 7, b"g")]


def written(folder):
    journal = Journal(folder)
    for block in BLOCKS:
        journal.append(KEY, *block)
    journal.close()
    return next(folder.iterdir())


def test_blocks_come_back_in_order_with_their_gaps(tmp_path):
    written(tmp_path)
    assert list(Journal(tmp_path).blocks(KEY)) == sorted(BLOCKS)
    assert Journal(tmp_path).missing(KEY, 9) == [(3, 4), (7, 9)]
    assert Journal(tmp_path).missing(KEY, 2) == []
    assert Journal(tmp_path).missing("cd" * 16, 2) == [(0, 2)]


def test_no_cut_or_flipped_byte_gives_a_wrong_block(tmp_path):
    segment = written(tmp_path)
    intact = segment.read_bytes()
    for at in range(len(intact)):
        for damaged in intact[:at], intact[:at] + bytes([intact[at] ^ 0x40]) + intact[at + 1 :]:
            segment.write_bytes(damaged)
            assert list(Journal(tmp_path).blocks(KEY)) in [sorted(BLOCKS[:count]) for count in range(3)]


def test_work_after_a_torn_tail_counts(tmp_path):
    segment = written(tmp_path)
    segment.write_bytes(segment.read_bytes()[:-1])
    journal = Journal(tmp_path)
    journal.append(KEY, 6, 7, b"g")
    journal.close()
    assert list(Journal(tmp_path).blocks(KEY)) == sorted(BLOCKS)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "auc.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(tmp_path / "auc.csv") as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"auc.csv": "old"}
