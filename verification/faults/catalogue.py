"""The faults: each is one change to the library that leaves it running, but wrong."""

from pathlib import Path
from typing import NamedTuple

LIBRARY = Path(__file__).parents[2] / "lib" / "errorfloor"
CONTRACT = "tests/api/test_contract.py::test_"
CALIBRATION = "tests/inference/test_calibration.py::test_"
DEFAULT = "tests/inference/test_default_estimator.py::test_"
KERNEL = "tests/estimators/test_kernel.py::test_"


class Fault(NamedTuple):
    """In `module`, the text `sound` becomes `faulty`. The `tests` are tried first."""

    name: str
    module: str
    sound: str
    faulty: str
    tests: str

    def planted(self) -> str:
        """The source of the module with the fault in it."""
        source = (LIBRARY / self.module).read_text(encoding="utf-8")
        if source.count(self.sound) != 1:
            raise ValueError(f"{self.name}: {self.module} must hold {self.sound!r} exactly once.")
        return source.replace(self.sound, self.faulty)


FAULTS = [
    # Classes, weights and shares
    Fault(
        "Tied labels are learnt without dither",
        "estimators/kernel/design.py",
        "DITHER = 0.01, 0.35",
        "DITHER = 1.0, 0.35",
        "tests/api/test_classes.py::test_the_metrics_follow_the_oracle_and_cover",
    ),
    Fault(
        "Predictions ignore the sampling weights",
        "estimators/kernel/design.py",
        "w * w.sum() / (w @ w)",
        "None",
        "tests/api/test_weights.py",
    ),
    Fault(
        "All subsets weigh alike in a Shapley share",
        "inference/shapley.py",
        "1 / (comb(d, sizes) * sizes * (d - sizes))",
        "np.ones(len(sizes))",
        "tests/inference/test_shapley.py",
    ),
    # The default estimator
    Fault(
        "The bias correction is off",
        "estimators/kernel/bias.py",
        "    floor = crossed * np.exp(-bias)\n",
        "    floor, bias = crossed, 0.0\n",
        DEFAULT + "the_correction_removes_the_bias_of_a_mean_that_is_barely_resolved",
    ),
    Fault(
        "The bias allowance is halved",
        "estimators/kernel/fit.py",
        "corrected.allowance * unit**2",
        "corrected.allowance * unit**2 / 2",
        DEFAULT + "the_lower_limit_allows_for_structure_that_the_rows_do_not_resolve",
    ),
    Fault(
        "The optimism is zero",
        "estimators/kernel/fit.py",
        "corrected.optimism * unit**2",
        "0.0",
        DEFAULT + "the_upper_limit_takes_back_a_correction_that_goes_too_far",
    ),
    Fault(
        "The drift of sharper contrasts is ignored",
        "estimators/kernel/bias.py",
        "_fall(m.probed_square, m.sharp_square)",
        "0.0",
        DEFAULT + "the_correction_removes_the_bias_of_a_mean_that_is_barely_resolved",
    ),
    Fault(
        "The overlap is dropped from the standard error",
        "estimators/kernel/fit.py",
        "self.residuals, self._overlap,",
        "self.residuals, 1.0,",
        DEFAULT + "pairs_of_replicates_have_half_the_degrees_of_freedom",
    ),
    Fault(
        "Exact replicates are not used",
        "estimators/kernel/fit.py",
        "with_pure_error(correct(self._fit, design), sample, order, design.y)",
        "correct(self._fit, design)",
        KERNEL + "replicates_give_the_pure_error",
    ),
    Fault(
        "Learning sees the held-out rows",
        "estimators/kernel/fit.py",
        "folds[k].train",
        "np.arange(len(design))",
        DEFAULT + "what_is_learnt_for_a_fold_ignores_the_responses_of_its_rows",
    ),
    Fault(
        "A row is predicted from its own cluster",
        "estimators/kernel/contrasts.py",
        "if cluster is None:",
        "if True:",
        DEFAULT + "rows_of_a_group_do_not_predict_each_other",
    ),
    Fault(
        "Cycles are not looked for",
        "estimators/kernel/cycles.py",
        "MOST_CYCLES = 2",
        "MOST_CYCLES = 0",
        KERNEL + "a_cycle_among_other_columns_is_found",
    ),
    Fault(
        "The order of the columns matters",
        "estimators/kernel/canonical.py",
        "np.lexsort([ties[:width], names[:width]])",
        "np.arange(width)",
        KERNEL + "the_layout_of_the_table_does_not_matter",
    ),
    Fault(
        "Blocks do not share the additive part",
        "estimators/kernel/crossfit.py",
        "part -= additive_mean(covariance, design, some, rows)",
        "pass",
        KERNEL + "the_levels_of_several_large_factors_are_fitted_across_blocks",
    ),
    # Tests of features and models
    Fault(
        "Clusters are ignored in the subset test's scores",
        "inference/subset.py",
        "unit, residuals = units(sample.dependence,",
        "unit, residuals = units(type(sample.dependence)(),",
        CALIBRATION + "the_subset_test_holds_its_level[groups]",
    ),
    Fault(
        "Clusters are ignored in the lack-of-fit scores",
        "inference/misfit.py",
        "units(sample.dependence,",
        "units(type(sample.dependence)(),",
        CALIBRATION + "lack_of_fit_holds_its_level_for_a_fitted_model[groups]",
    ),
    Fault(
        "The published subset tests never reject",
        "inference/subset.py",
        "max(float(chi2_z(z, df)), -8.0)",
        "-8.0",
        CALIBRATION + "every_subset_test_has_power",
    ),
    Fault(
        "The published subset tests flip signs within clusters",
        "inference/subset.py",
        "if not analysis.sample.dependence.independent:",
        "if False:",
        CALIBRATION + "the_published_subset_tests_hold_their_level_in_groups",
    ),
    Fault(
        "The scores of the default subset test are halved",
        "inference/subset.py",
        "r @ contrasts",
        "r @ contrasts / 2",
        CALIBRATION + "the_subset_test_holds_its_level",
    ),
    Fault(
        "The variance of held-out scores is not doubled",
        "inference/misfit.py",
        "inflation = 2.0 if",
        "inflation = 1.0 if",
        CALIBRATION + "lack_of_fit_allows_for_the_error_of_a_model_trained_on_other_rows",
    ),
    Fault(
        "Fitted parameters are not projected out of the probes",
        "inference/misfit.py",
        "values -= (loadings[k].T @ absorbed[k][rows].T).T",
        "pass",
        CALIBRATION + "a_rich_model_does_not_make_lack_of_fit_conservative",
    ),
    Fault(
        "In-sample predictions are accepted",
        "inference/misfit.py",
        "IN_SAMPLE_Z = 3.0",
        "IN_SAMPLE_Z = 300.0",
        "tests/api/test_hypotheses.py::test_bad_requests_name_the_cause",
    ),
    Fault(
        "A rare flag's variance is trusted",
        "inference/scores.py",
        "np.maximum(self.mean, least)",
        "self.mean",
        "tests/inference/test_gaps.py::test_a_rare_flag_that_meets_no_rare_event_proves_nothing",
    ),
    Fault(
        "The probes' correlation is ignored",
        "inference/scores.py",
        "flipped = self.terms @",
        "flipped = np.random.default_rng(0).permuted(self.terms, axis=2) @",
        "tests/inference/test_gaps.py::test_overlapping_probes_give_uniform_pvalues",
    ),
    Fault(
        "A rule that fits the first rows is taken to hold on all",
        "inference/derived.py",
        "length = rule(part, is_factor)",
        "length = rule(firsts[0].columns(columns), is_factor)",
        "tests/inference/test_derived.py::test_a_column_with_news_is_not_taken_for_computed",
    ),
    Fault(
        "The scores get no allowance for their drift",
        "inference/scores.py",
        "UNRESOLVED = 6.0",
        "UNRESOLVED = 0.0",
        "tests/inference/test_gaps.py::test_a_score_that_closer_fits_shrank_is_not_trusted",
    ),
    Fault(
        "Training rows may share noise with the test rows",
        "data/crossvalidation.py",
        "splits.append((apart, test))",
        "splits.append((train, test))",
        "tests/api/test_models_judged.py::test_folds_share_no_group_and_no_stretch_of_time",
    ),
    Fault(
        "The nuisance regression is a ridge alone",
        "inference/nuisance.py",
        "if len(names) < 2:",
        "if True:",
        "tests/inference/test_gaps.py::test_a_probe_holds_only_what_the_kept_columns_cannot_predict",
    ),
    Fault(
        "An effect's upper limit ignores bias",
        "inference/excess_risk.py",
        " + self.too_low\n",
        "\n",
        CALIBRATION + "bias_moves_each_limit_outwards_by_its_full_amount",
    ),
    Fault(
        "An effect's lower limit ignores bias",
        "inference/excess_risk.py",
        " - self.too_high + self.shared - ",
        " - ",
        CALIBRATION + "bias_moves_each_limit_outwards_by_its_full_amount",
    ),
    Fault(
        "An effect's standard error is not paired",
        "inference/excess_risk.py",
        "larger.influence - floor.influence",
        "larger.influence + floor.influence",
        CALIBRATION + "the_interval_of_an_effect_covers_from_both_sides",
    ),
    Fault(
        "An effect's standard error is a third of its size",
        "inference/excess_risk.py",
        "np.sqrt(paired + sum(pairs))",
        "np.sqrt(paired + sum(pairs)) / 3",
        CALIBRATION + "the_interval_of_an_effect_covers_from_both_sides",
    ),
    Fault(
        "Selection does not divide its level among the terms",
        "results/terms.py",
        "alpha / len(terms)",
        "alpha",
        CALIBRATION + "selection_keeps_a_useless_term_in_about_alpha_of_samples",
    ),
    Fault(
        "The table of terms does not adjust its p-values",
        "results/terms.py",
        'multipletests(table["pvalue"].to_numpy(), alpha, method)[1]',
        'table["pvalue"]',
        "tests/api/test_hypotheses.py::test_the_table_of_terms_holds_each_subset_test",
    ),
    # Standard errors and intervals
    Fault(
        "Standard errors ignore clusters",
        "inference/moments.py",
        "self.sample.dependence.totals(terms.T).T",
        "terms",
        CALIBRATION + "standard_errors_match_the_spread_and_both_limits_cover[groups]",
    ),
    Fault(
        "Standard errors ignore adjacent stretches of time",
        "core/dependence.py",
        "return 0 if self.time is None else 1",
        "return 0",
        CALIBRATION + "standard_errors_match_the_spread_and_both_limits_cover[time]",
    ),
    Fault(
        "The overlap of contrasts is dropped from the standard error",
        "inference/moments.py",
        "float(pairs)",
        "0.0",
        "tests/estimators/test_contrasts_and_errors.py",
    ),
    Fault(
        "The error of R-squared ignores that of Var Y",
        "inference/parameters.py",
        "self.floor * precision**2",
        "0",
        CALIBRATION + "standard_errors_match_the_spread_and_both_limits_cover",
    ),
    Fault(
        "A two-sided interval spends alpha on each side",
        "inference/parameters.py",
        "tail = alpha / 2 if",
        "tail = alpha if",
        CALIBRATION + "standard_errors_match_the_spread_and_both_limits_cover",
    ),
    Fault(
        "Intervals are half as wide again",
        "inference/parameters.py",
        "-stdtrit(self._df(kind), tail)",
        "-1.5 * stdtrit(self._df(kind), tail)",
        CALIBRATION + "standard_errors_match_the_spread_and_both_limits_cover",
    ),
    Fault(
        "The normal quantile replaces Student's",
        "inference/moments.py",
        "max(float(df), 1.0)",
        "1e9",
        CALIBRATION + "few_groups_widen_the_interval_as_students_t_does",
    ),
    Fault(
        "The upper limit ignores skewness",
        "inference/parameters.py",
        "min(max(variation, 0.75 * self.skewness * share), 0.5)",
        "1e-9",
        "tests/inference/test_intervals.py",
    ),
    Fault(
        "Half the bias allowance reaches the interval",
        "inference/moments.py",
        "allowance=fit.allowance",
        "allowance=fit.allowance / 2",
        CALIBRATION + "bias_moves_each_limit_outwards_by_its_full_amount",
    ),
    Fault(
        "The optimism does not reach the interval",
        "inference/moments.py",
        "optimism=fit.optimism",
        "optimism=0.0",
        CALIBRATION + "bias_moves_each_limit_outwards_by_its_full_amount",
    ),
    Fault(
        "A published interval ignores the default estimator's",
        "inference/parameters.py",
        "reference=reference, ",
        "",
        CALIBRATION + "a_published_interval_contains_that_of_the_default_estimator",
    ),
    Fault(
        "A 0/1 target gets no binomial limit",
        "inference/parameters.py",
        "        if self.trials is not None:",
        "        if False:",
        "tests/api/test_attained.py::test_no_event_in_300_rows_leaves_the_binomial_limit",
    ),
    Fault(
        "The binomial limit ignores clusters",
        "inference/moments.py",
        "float(units if classes else trials)",
        "float(nobs)",
        "tests/api/test_attained.py::test_no_event_in_30_groups_proves_no_more_than_in_30_rows",
    ),
    Fault(
        "A leak leaves the lower limit above 0",
        "inference/parameters.py",
        "replace(self, allowance=self.floor) if self.leaks else self",
        "self",
        CALIBRATION + "only_a_vanishing_floor_has_an_interval_down_to_0",
    ),
    Fault(
        "The attained error is that of the contrasts",
        "inference/moments.py",
        "sample.losses(fit.predictions)",
        "fit.squares",
        CALIBRATION + "attained_is_the_error_of_predictions_not_of_contrasts",
    ),
    # Data, Dask and stored results
    Fault(
        "Gaps are filled but not flagged",
        "core/sample.py",
        "patterns.setdefault(np.packbits(gaps).tobytes(), j)",
        "pass",
        "tests/api/test_missing.py",
    ),
    Fault(
        "A dropped column owns the gaps that it shares",
        "core/sample.py",
        "patterns.setdefault(np.packbits(gaps).tobytes(), j)",
        "patterns[np.packbits(gaps).tobytes()] = j",
        "tests/api/test_missing.py",
    ),
    Fault(
        "A missing label joins the first level",
        "data/columns.py",
        "np.where(gaps, self.n_levels, self.values)",
        "np.where(gaps, 0, self.values)",
        "tests/api/test_missing.py::test_a_missing_label_is_a_level_of_its_own",
    ),
    Fault(
        "Copies with a gap go unnoticed",
        "core/arrays.py",
        "values[np.isnan(values)] = np.nan",
        "pass",
        "tests/api/test_missing.py::test_copies_are_found_whatever_the_bits_of_their_nan",
    ),
    Fault(
        "Accidental copies never stop the fit",
        "data/encoding.py",
        "at_risk and copies.look_accidental()",
        "False",
        "tests/api/test_duplicates.py",
    ),
    Fault(
        "Partition ignores clusters",
        "estimators/partition/fit.py",
        "sample = sample.completed()[0]",
        "sample = replace(sample.completed()[0], dependence=type(sample.dependence)())",
        CONTRACT + "copies_within_groups_do_not_explain_each_other[Partition]",
    ),
    Fault(
        "A local linear fit uses its own cluster",
        "estimators/local_linear/balls.py",
        "if not self.dependence.independent:\n            distance",
        "if False:\n            distance",
        CONTRACT + "copies_within_groups_do_not_explain_each_other[LocalLinear]",
    ),
    Fault(
        "A Dask table sorted by y is trusted",
        "distributed/order.py",
        "z.max() > CERTAIN",
        "False",
        "tests/distributed/test_estimates.py::test_an_order_that_predicts_y_does_not_lower_the_floor",
    ),
    Fault(
        "Only the first Dask piece is counted",
        "distributed/analysis.py",
        "return add(first, second)",
        "return first",
        "tests/distributed/test_estimates.py",
    ),
    Fault(
        "Each Dask piece fills its own gaps",
        "distributed/table.py",
        "self.map(imputer.apply)",
        "self.map(lambda piece: piece.completed()[0])",
        "tests/distributed/test_reading.py::test_all_pieces_fill_and_flag_gaps_alike_however_rare",
    ),
    Fault(
        "Loaded results are fitted anew",
        "results/base.py",
        '"figures": figures,',
        '"figures": figures if self.model._sample is None else None,',
        "tests/api/test_stored.py",
    ),
]
