"""Small kernels for what the corpus lacks: each race is reported, and its fixed twin is clean."""

import pytest

from tests.gpu.races.checker import RACES
from tests.gpu.races.twins import KINDS, SIDES

pytestmark = [pytest.mark.races, pytest.mark.xdist_group("twins")]


@pytest.fixture(scope="module")
def cases(checker):
    kernels = [f"{name}_{twin}" for twin in ("fixed", "racy") for name in SIDES]
    return checker.check_cases("twins", RACES, kernels)


@pytest.mark.parametrize("name", SIDES)
def test_racy_twin_is_reported_at_its_lines(cases, name):
    cases.reports[f"{name}_racy"].assert_found(SIDES[name], KINDS.get(name, ()))


@pytest.mark.parametrize("name", SIDES)
def test_fixed_twin_is_clean(cases, name):
    cases.assert_clean(f"{name}_fixed")


def test_im2col_store_races_exactly_where_the_gpu_writes(checker):
    stores = checker.check_cases("im2col", RACES, ["im2col_store_fixed", "im2col_store_racy"])
    stores.assert_clean("im2col_store_fixed")
    stores.reports["im2col_store_racy"].assert_found([], ["read-after-write", "write-after-read"])
