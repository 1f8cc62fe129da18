import pytest
from faults import STUDIES, differences, disturbed, undisturbed


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(STUDIES)))
def test_random_kills_end_in_the_bytes_of_an_undisturbed_run(tmp_path, seed, kind):
    study = STUDIES[kind](tmp_path)
    expected, seconds = undisturbed(study, tmp_path / "clean")
    disturbed(study, tmp_path / "run", min(seconds, 8), seed)  # a first run may spend most of its time compiling
    assert differences(tmp_path / "run", expected) == []
