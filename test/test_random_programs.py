"""A few of the programs that `make soak` runs by the thousand."""

import numpy as np
import pytest

from support.programs import FAMILIES, failures, sample


@pytest.mark.parametrize("family", FAMILIES)
def test_both_targets_agree_with_numpy_at_both_levels(family):
    assert not failures(sample(family, 4))


def test_a_block_that_both_arms_read_is_released_beside_those_that_one_arm_passes_on():
    assert not failures(sample("held", 605))


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_the_interpreter_agrees_with_numpy(family):
    seeds = range(30 if family in ("held", "formulas", "in_place", "tensors") else 5)
    assert not [seed for seed in seeds if failures(sample(family, seed), ["interp"])]


def test_most_results_of_formulas_have_a_tight_bound():
    shares = [
        np.mean(program.bounds[key] <= 0.05 * np.abs(want))
        for program in (sample("formulas", seed) for seed in range(40))
        for key, want in program.expected.items()
    ]
    assert np.mean(shares) > 0.6
