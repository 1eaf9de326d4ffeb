"""Every check holds and rejects its wrong versions. ERRORFLOOR_PROFILE=deep works harder."""

import numpy as np
import pytest
from scipy import integrate, stats

from errorfloor import bounds
from verification.theory.catalogue import CHECKS, STATEMENTS
from verification.theory.check import Kind, check, planted, tightened, wrong
from verification.theory.exact_law import GaussianFormLaw, indefinite_tail
from verification.theory.report import examine, render


@pytest.mark.parametrize("claim", CHECKS, ids=lambda claim: claim.name)
def test_claim_holds_and_wrong_versions_fail(claim):
    claim.run()
    assert [fault.name for fault in claim.faults if not claim.catches(fault)] == []


def test_every_result_has_a_check():
    results = {result for statements in STATEMENTS.values() for result in statements}
    assert {claim.result for claim in CHECKS} == results


def test_every_erratum_is_put_to_the_test():
    errata = {fault.erratum for claim in CHECKS for fault in claim.faults}
    # No. 7 is a clash of notation, and Nos. 8 and 16 are right as printed.
    assert errata - {None} == set(range(1, 22)) - {7, 8, 16}


def test_report_shows_false_claims_and_missed_faults():
    @check("Lemma 3", Kind.CASES, wrong("five", total=5))
    def false_claim(total=3):
        """Two and two make three."""
        assert total == 4

    @check("Lemma 4", Kind.CASES, wrong("five", total=5))
    def blind_check(total=4):
        """Two and two are positive."""
        assert total > 0

    report = render([examine(false_claim), examine(blind_check)])
    assert "0 confirm their claim, 0 are vacuous and 2 fail. They reject 1 of 2" in report
    assert report.count("FAILS: 0 of 1 confirm") == 2
    assert "five (NOT REJECTED)" in report


def test_report_measures_slack_and_does_not_count_a_vacuous_check():
    fault = tightened("rate", 9, bounds.minimax_rate, "float(nobs) ** -min(1 / 2, 4 / dim)")

    @check("Lemma 3", Kind.NUMERIC, fault)
    def loose():
        """A tenth is at least a seventieth."""
        assert bounds.minimax_rate(100, 1).value >= 1 / 70

    outcome = examine(loose)
    assert outcome.slack[0][1] == pytest.approx(7, rel=0.011)
    assert "0 of 1 confirm, 1 vacuous" in render([outcome])
    assert bounds.minimax_rate(100, 1).value == 0.1


def test_a_fault_that_no_longer_fits_the_code_is_not_counted_as_caught():
    stale = planted("stale", bounds.minimax_rate, "5 / dim", "6 / dim")
    with pytest.raises(LookupError, match="0 times"):
        CHECKS[0].catches(stale)


def test_indefinite_law_is_laplace_for_two_pairs():
    x = np.array([-9, -0.3, 0, 0.01, 4])
    tails = indefinite_tail(np.array([1, 1, -1, -1]) / 2, x)
    np.testing.assert_allclose(tails, stats.laplace.sf(x), atol=1e-9)


@pytest.mark.parametrize(("size", "shift"), [(1, 0.0), (1, 4.0), (7, 0.5), (60, 30.0)])
@pytest.mark.parametrize("level", [1e-9, 1e-3, 0.4])
def test_exact_law_is_the_noncentral_chi_square(size, shift, level):
    law = GaussianFormLaw.of(2 * np.eye(size), np.full(size, 2 * np.sqrt(shift)))
    reference = stats.ncx2(size, size * shift, scale=4)
    assert law.above(reference.isf(level)) == pytest.approx(level, rel=1e-6)
    assert law.below(reference.ppf(level)) == pytest.approx(level, rel=1e-6)


@pytest.mark.parametrize("x", [9.05, 10.0, 25.0])
def test_exact_law_is_the_convolution_for_unequal_weights(x):
    law = GaussianFormLaw.of(np.array([[1, 0], [0, 0.1], [0, 0]]), np.array([1, 0.2, 3]))

    def given_second(z):
        return stats.norm.pdf(z) * stats.ncx2.sf(x - 9 - (0.2 + 0.1 * z) ** 2, 1, 1)

    assert law.above(x) == pytest.approx(integrate.quad(given_second, -9, 9)[0], rel=1e-6)
