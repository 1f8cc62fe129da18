import numpy as np
import pytest
from pyproj import Geod, Transformer

from deadzone import InputError
from deadzone.tasks.geodesy import EARTH_RADIUS, Ruler

SPHERE = Geod(a=EARTH_RADIUS, f=0)


def distance(coords, crs):
    ruler = Ruler.at(coords, crs)
    return ruler.metres(np.linalg.norm(np.subtract(*ruler.points(coords))))


def projected(lonlat, crs):
    return np.column_stack(Transformer.from_crs(4326, crs, always_xy=True).transform(*np.transpose(lonlat)))


@pytest.mark.parametrize("ends", [[(25, 67), (26, 68)], [(179.9, -17), (-179.9, -17)], [(245, 27), (-114, 28)]])
def test_degrees_give_great_circles(ends):
    assert distance(ends, "EPSG:4326") == pytest.approx(SPHERE.inv(*ends[0], *ends[1])[2], rel=1e-9)


def test_web_mercator_is_measured_on_the_ground():
    ends = [(25, 67), (26, 68)]
    assert distance(projected(ends, 3857), 3857) == pytest.approx(SPHERE.inv(25, 67, 26, 68)[2], rel=1e-9)


def test_a_true_projection_is_planar_and_feet_are_converted():
    assert distance([(500_000, 7_400_000), (503_000, 7_404_000)], "EPSG:3067") == 5000
    assert distance([(1e6, 2e5), (1e6 + 3937, 2e5)], "EPSG:2263") == pytest.approx(1200)


@pytest.mark.parametrize(
    ("coords", "crs", "cause"),
    [
        ([(-30, 135), (-31, 136)], "EPSG:4326", "swapped"),
        ([(67, 25), (68, 26)], "EPSG:4123", "swapped"),
        ([(7_400_000, 500_000), (7_410_000, 510_000)], "EPSG:3067", "swapped"),
        ([(25, 67), (26, 68)], "EPSG:3067", "look like degrees"),
        ([(25, 67), (26, 68)], "EPSG:3857", "look like degrees"),
        ([(500_000, 7_400_000)], "EPSG:4326", "is in degrees"),
        ([(1, 2)], "EPSG:999999", "not a known CRS"),
        ([(1, np.nan)], None, "row 0"),
    ],
)
def test_coordinates_that_cannot_be_right_are_refused(coords, crs, cause):
    with pytest.raises(InputError, match=cause):
        Ruler.at(coords, crs)
