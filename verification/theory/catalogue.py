"""The results of both papers and of this library, and every check of them."""

from verification.theory.check import Check
from verification.theory.numeric import general_loss, overlaps, risks
from verification.theory.properties import gaussian_tails, interval, other_noise
from verification.theory.properties import partition as partition_properties
from verification.theory.studies import (
    detection,
    estimators,
    least_favourable,
    nearest_neighbour,
    normal_limit,
    partition_bias,
    rates,
)
from verification.theory.symbolic import (
    lower_bound,
    new_bounds,
    partition,
    quadratic_forms,
    regular_designs,
    weights,
)

STATEMENTS = {
    "Spokoiny (2002)": {
        "Lemma 2.1": "Local linear weights live on the ball and reproduce affine functions.",
        "Estimate (2)": "The mean squared pseudo-residual is y'By with tr B = 1.",
        "Theorem 3.1": "Under Gaussian noise the error has exponential tails beyond Delta^2.",
        "Remark 3.1": "The norm of B is at most S / sqrt(2).",
        "Lemma 3.1": "On a grid, Delta^2 has order n^(-4/d) and S^2 has order 1/n.",
        "Lemma 3.2": "On most random designs the same orders hold.",
        "Theorem 3.2": "For a general loss, the error has order n^-min(1/2, 4/d).",
        "Theorem 3.3": "With six moments, a like tail bound holds up to O(n^(-1/2)).",
        "Theorem 3.4": "On a grid no estimator beats the order n^(-4/d).",
        "Bias bound (4)": "The bias is at most Delta^2.",
        "Lemma 4.1": "On most random designs the bandwidths have order n^(-1/d).",
        "Proposition 4.1": "An off-diagonal form has nearly the tail of its Gaussian twin.",
        "Hessian bound (5)": "A bump of width h has curvature of order h^-2.",
        "Lemma 4.2": "For three singular laws, the mixtures' ratio tends to a fair coin.",
        "Lemma 4.3": "A Gaussian quadratic form has exponential tails about its mean.",
    },
    "Györfi and Walk (2015)": {
        "Estimate (6)": "The splitting estimate S_n is a sum over cells.",
        "Theorem 1": "sqrt(n)(S_n - E S_n) tends to N(0, sigma^2).",
        "Limits (8), (11)": "The evaluation half gives an independent N(0, sigma_1^2).",
        "Equations (9), (10)": "The variances of the two halves add up to sigma^2.",
        "Proposition 2, limit (12)": "By Poissonisation, the training half gives N(0, sigma_2^2).",
        "Moment bound (13)": "A bounded third conditional moment bounds the lower ones.",
        "Equation (18)": "The mean of a cell's average, for a Poisson sample size.",
        "Equation (19)": "The mean of a cell's average, for a fixed sample size.",
        "Limit (23)": "The two means differ by o(n^(-1/2)).",
        "Lemma 3": "E 1 / (1 + Bin(n, p)) = (1 - (1 - p)^(n + 1)) / ((n + 1) p).",
        "Lemma 4": "E[N^-3; N > 0] <= 24 / lambda^3 for a Poisson N.",
        "Consistency": "Under (3), E S_n tends to S*.",
        "Bias rate": "For a Lipschitz mean the bias can be of order n^(-1/d).",
        "Cancellation conjecture": "Under L* = L*(I) the biases cancel, but not always fast.",
        "Other estimates": "Plug-in and resubstitution vary more; their bias need not be larger.",
        "k-NN remark": "With k growing, nearest neighbours have the limit of Theorem 1.",
        "1-NN conjecture": "One nearest neighbour also gives a normal limit.",
    },
    "This library": {
        "Cantelli's bound": "A bound on the kurtosis is enough for a tail bound.",
        "Overlaps": "The priors with and without bumps overlap at least as claimed.",
        "Parametric bound": "Even with a known mean, the risk is nearly the oracle's.",
        "Design bound": "Rows that lie far apart let the mean hide a share of the noise.",
        "Sample sizes": "The necessary size is necessary, and the sufficient one suffices.",
        "Variance interval": "The interval covers at the sample size in hand.",
        "Detectable effect": "No test has the power at a smaller effect.",
    },
}

STUDIES = [
    estimators,
    detection,
    least_favourable,
    rates,
    normal_limit,
    partition_bias,
    nearest_neighbour,
]
_SYMBOLIC = [weights, regular_designs, quadratic_forms, lower_bound, partition, new_bounds]
_NUMERIC = [general_loss, overlaps, risks]
_PROPERTIES = [gaussian_tails, other_noise, interval, partition_properties]

CHECKS = [
    member
    for module in (*_SYMBOLIC, *_NUMERIC, *_PROPERTIES, *STUDIES)
    for member in vars(module).values()
    if isinstance(member, Check)
]
