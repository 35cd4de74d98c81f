"""The figures of Yan, Wang, Lam, Vardhanabhuti, Lee and Pang (2020), as printed."""

# Tables 3 and 4: Uno's C, its bootstrap interval, the Brier score and the log-rank statistic.
TABLES = {
    "lung1": {
        "sssuperpca": ("0.632 (0.626 to 0.638)", "0.148", "8.844"),
        "cindex-superpc": ("0.609 (0.597 to 0.620)", "0.149", "8.173"),
        "superpc": ("0.600 (0.587 to 0.612)", "0.149", "7.071"),
        "stepwise-cox": ("0.599 (0.590 to 0.607)", "0.152", "5.463"),
        "forest": ("0.545 (0.538 to 0.551)", "0.156", "1.535"),
        "lasso": ("0.600 (0.593 to 0.607)", "0.152", "4.906"),
        "elastic-net": ("0.596 (0.588 to 0.604)", "0.152", "4.561"),
        "dnnsurv": ("0.512 (0.509 to 0.515)", "0.157", "1.155"),
        "deephit": ("0.534 (0.527 to 0.541)", "0.157", "1.163"),
        "deepsurv": ("0.518 (0.505 to 0.530)", "0.154", "4.199"),
        "univariate-boosting": ("0.589", "0.153", "4.074"),
    },
    "hn_pet_ct": {
        "sssuperpca": ("0.701 (0.669 to 0.731)", "0.057", "2.379"),
        "cindex-superpc": ("0.671 (0.638 to 0.702)", "0.057", "2.177"),
        "superpc": ("0.661 (0.630 to 0.692)", "0.057", "2.316"),
        "stepwise-cox": ("0.644 (0.611 to 0.675)", "0.060", "1.207"),
        "forest": ("0.679 (0.649 to 0.709)", "0.059", "1.025"),
        "lasso": ("0.627 (0.594 to 0.659)", "0.060", "1.087"),
        "elastic-net": ("0.628 (0.596 to 0.661)", "0.060", "0.936"),
        "dnnsurv": ("0.578 (0.557 to 0.600)", "0.059", "1.300"),
        "deephit": ("0.616 (0.590 to 0.643)", "0.060", "1.169"),
        "deepsurv": ("0.627 (0.595 to 0.659)", "0.061", "0.779"),
        "mrmr-weibull": ("0.684", "0.061", "1.413"),
    },
}
SUBGROUP_COUNTS = {"lung1": 1, "hn_pet_ct": 5}

# Table 2, and the null cases of section 3.1: Uno's C by true features, and then by patients.
SIMULATION = {
    0: {150: 0.492, 200: 0.491, 250: 0.511},
    5: {150: 0.550, 200: 0.552, 250: 0.561},
    15: {150: 0.586, 200: 0.586, 250: 0.589},
    25: {150: 0.613, 200: 0.621, 250: 0.624},
}
