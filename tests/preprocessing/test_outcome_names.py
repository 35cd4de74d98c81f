"""Endpoints are recognised by name; baseline variables and genes are not."""

from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest

from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.outcome_names import find_outcome_names
from sssuperpca.preprocessing.target_leakage import find_target_leakage, is_outcome_name

ENDPOINTS = """
surv2yr, EFS_months, TTP, DM_status, TimeToDistantMetastasis, fustat, futime, cause_of_death,
days_to_last_follow_up, OS, OS.time, DSS, DSS.time, DFI, DFI.time, PFI, PFI.time, PFI.1, PFI.cr,
DSS_cr, PFI.time.2, vital_status, tumor_status, new_tumor_event_type, new_tumor_event_dx_days_to,
last_contact_days_to, death_days_to, treatment_outcome_first_course, OS_STATUS, OS_MONTHS,
DFS_STATUS, PFS_MONTHS, DAYS_LAST_FOLLOWUP, PERSON_NEOPLASM_CANCER_STATUS, Disease Free (Months),
Progress Free Survival (Months), Overall Survival Status, Months of disease-specific survival,
days_to_new_tumor_event_after_initial_treatment, days_to_last_known_alive, year_of_death,
demographic.days_to_death, diagnoses.days_to_last_follow_up, Survival.time, deadstatus.event,
overall_survival_in_days, event_locoregional_recurrence, distant_metastases_in_days,
event_distant_metastases, Survival_from_surgery_days, Time to Death (days), Date of Recurrence,
Length FU, Last FU, Locoregional, Local Failure, Local Control, Survival months, COD to site recode,
Vital status recode (study cutoff used), SEER cause-specific death classification, time, status,
event, stime, rtime, dtime, ptime, pstat, etype, rfstime, recur, cens, censored, lenfol, cause,
lrr_event, lrr_time, lrr_cr, lrr_cr_time, lrr_time_imputed, dm_event, dm_time, dm_cr,
cancer_death_cr, pfi_event, mortality, years_followed, time_to_metastasis, OS5, PFS6, os_5y, OS24m,
5yr_OS, OStime, ostime, OSMONTHS, survtime, timetodeath, is_dead, alive_at_2_years, Relapse,
progression, event_free, disease_free, BCR_time, e.dmfs, t.rfs, age_at_death, _EVENT, _OS_IND,
_TIME_TO_EVENT, characteristics_os_months, days_to_first_recurrence, time_to_next_treatment,
OS_MONTHS_STAGE_IV, time_to_met_months, event_type, time_m
"""
PREDICTORS = """
time_to_peak, TimeToPeak, hpv_status, ER_status, performance_status, smoking_status, MET_status,
marital_status, menopausal_status, nodal_status, margin_status, PD_L1_status, KRAS_mutation_status,
original_shape_VoxelVolume, wavelet-LLH_glszm_ZoneEntropy, log-sigma-3-0-mm-3D_glcm_Idm,
original_gldm_DependenceEntropy, morph_vol_dens_aabb, loc_peak_loc, Intensity_Local_Peak, OSM, OS9,
OSMR, OST4, FOS, MOS, INOS, DMD, DM1, FUS, TTN, TTF1, TTF-1, LRR1, DSS1, STAT3, TIMELESS, DMRT1,
rna_EFS, TTR_expr, EFS_mut, age, years_smoked, pack_years, days_to_birth, days_to_rt, scan_year,
treatment_time, overall_treatment_time, EchoTime, RepetitionTime, uptake_time, prothrombin_time,
mean_transit_time, doubling_time, DM, diabetes, metastasis, ajcc_metastasis_pathologic_pm,
Mets at DX-bone, metastasis_status_at_diagnosis, disease_duration, disease_site, heart_failure,
recurrence_score, survivin, programmed_death_ligand_1, GOBP_CELL_DEATH, family_history_of_death,
LEE_LIVER_CANCER_SURVIVAL_UP, predicted_survival, dead_time, Overall.Stage, residual_disease,
control, 5FU, chemo_5FU, 5-FU, cancer_type, date_of_diagnosis, x1, f0, t_stage, T_status, M1_STATUS,
T2_time, OR_time, RR_interval, time_to_surgery, recurrence_at_diagnosis
"""
GENES = ["TP53", "EGFR", "EFS", "KRAS", "TTR", "NRM", "OSM", "OS9", "DFS", "TTP", "MYC", "BRCA1"]


def parse_names(names):
    return [name.strip() for name in names.split(",")]


def find_columns(X):
    rng = np.random.default_rng(0)
    outcome = SurvivalTarget(rng.exponential(700, len(X)), rng.random(len(X)) < 0.6)
    return [finding.column for finding in find_target_leakage(X, outcome)]


def test_endpoint_names_are_recognised():
    assert [name for name in parse_names(ENDPOINTS) if not is_outcome_name(name)] == []


def test_predictor_names_pass():
    assert [name for name in [*parse_names(PREDICTORS), 3, "", None] if is_outcome_name(name)] == []


def test_search_of_all_names_agrees_with_single_names():
    for name in parse_names(ENDPOINTS) + parse_names(PREDICTORS):
        assert find_outcome_names([0, "größe", name]) == ([2] if is_outcome_name(name) else []), (
            name
        )


@pytest.mark.parametrize("scale", ["z_score", "logarithm", "count", "mutation"])
@pytest.mark.parametrize("suffix", ["", "|1234"])
def test_genes_with_endpoint_abbreviations_pass(scale, suffix):
    z_scores = np.random.default_rng(1).normal(size=(80, len(GENES)))
    values = {
        "z_score": z_scores,
        "logarithm": 8 + z_scores,
        "count": np.round(np.exp(5 + 2 * z_scores)),
        "mutation": z_scores > 0.8,
    }[scale]
    assert find_columns(pd.DataFrame(values, columns=[gene + suffix for gene in GENES])) == []


def test_endpoints_in_an_expression_table_are_found_by_their_scale():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(8, 1, (80, len(GENES))), columns=GENES)
    X = X.assign(TTP=rng.exponential(400, 80), DFS=rng.integers(0, 2, 80), OS=["yes", "no"] * 40)
    assert find_columns(X) == ["DFS", "TTP", "OS"]


@pytest.mark.parametrize("name", ["TTP", "EFS", "OS"])
@pytest.mark.parametrize("neighbors", [["f0", "f1", "f2"], ["AGE", "SEX", "STAGE"], []])
def test_abbreviations_outside_an_expression_table_are_endpoints(name, neighbors):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(80, len(neighbors))), columns=neighbors)
    assert find_columns(X.assign(**{name: rng.exponential(10, 80)})) == [name]


def test_lowercase_gene_symbols_pass():
    names = [f"{first}{second}x1" for first in "abcghkpq" for second in ascii_lowercase]
    counts = np.random.default_rng(0).poisson(200, (80, len(names) + 3))
    assert find_columns(pd.DataFrame(counts, columns=[*names, "efs", "nrm", "ttr"])) == []
    assert find_columns(
        pd.DataFrame(counts).add_prefix("feature").rename(columns={"feature0": "efs"})
    ) == ["efs"]
