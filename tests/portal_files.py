"""One simulated cohort in the download layouts of GDC, cBioPortal, Xena and GEO."""

import gzip
from dataclasses import dataclass

import numpy as np

SYMBOLS = ["A1BG", "EFS", "TTR", "OSM", "OS9", "FOS", "TIMELESS", "ID2", "SLC35E2", "MET", "MARCH1"]
GDC_MISSING = "'--"
DAYS_PER_MONTH = 30.4


@dataclass
class Truth:
    patients: list[str]
    genes: list[str]
    expression: np.ndarray
    days: np.ndarray
    dead: np.ndarray
    age: np.ndarray
    stage: np.ndarray


def simulate_cohort(patient_count=60, gene_count=30):
    rng = np.random.default_rng(0)
    sites = ["05", "4B", "MP", "J2"]
    patients = [
        f"TCGA-{sites[k % 4]}-" + (f"{4000 + k}" if k % 3 else f"A{k % 100:02}{'WXYZQR'[k // 100]}")
        for k in range(patient_count)
    ]
    genes = SYMBOLS + [f"ZNF{k + 100}" for k in range(gene_count - len(SYMBOLS))]
    expression = rng.normal(8, 1, (patient_count, gene_count)).round(4)
    event_time = rng.exponential(900 * np.exp(8 - expression[:, 0]))
    censoring = rng.exponential(1200, patient_count)
    days = np.ceil(np.minimum(event_time, censoring)).astype(int) + 2
    age = rng.integers(40, 85, patient_count)
    stage = rng.choice(["Stage I", "Stage II", "Stage III"], patient_count)
    return Truth(patients, genes, expression, days, event_time < censoring, age, stage)


def write_rows(path, rows):
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def list_samples(truth, tumour_suffix, other_suffixes):
    """Each patient's tumour, after the other samples of the first few. Type 01 has equal values."""
    others = [
        (truth.patients[k] + suffix, truth.expression[k] + (0 if suffix[1:3] == "01" else 3))
        for suffix in other_suffixes
        for k in range(5)
    ]
    tumours = [patient + tumour_suffix for patient in truth.patients]
    return others + list(zip(tumours, truth.expression, strict=True))


def write_matrix(path, header, row_names, samples):
    values = np.array([column for _, column in samples]).T.tolist()
    rows = [[*names, *row] for names, row in zip(row_names, values, strict=True)]
    write_rows(path, [[*header, *(name for name, _ in samples)], *rows])


def write_gdc(directory, truth, *, prefixed):
    """Patient 7 has no follow-up time, 8 a negative one, and 9 no status."""
    samples = list_samples(truth, "-01A-11R-A277-07", ["-11A-01R-A277-07", "-01B-04R-A278-07"])
    write_matrix(directory / "expression.tsv", ["gene_name"], zip(truth.genes), samples)
    header = ["case_id", "case_submitter_id", "project_id", "age_at_index", "days_to_birth"]
    header += ["days_to_death", "cause_of_death", "vital_status", "year_of_death"]
    header += ["ajcc_pathologic_stage", "days_to_last_follow_up", "last_known_disease_status"]
    header += ["treatment_type"]
    if prefixed:
        groups = ["cases", "cases", "project", *["demographic"] * 6, *["diagnoses"] * 3]
        header = [f"{g}.{name}" for g, name in zip([*groups, "treatments"], header, strict=True)]
        header[1] = "cases.submitter_id"
        header += ["demographic.submitter_id", "diagnoses.diagnosis_is_primary_disease"]
    rows = [header]
    for k, patient in enumerate(truth.patients):
        days = {7: GDC_MISSING, 8: -7}.get(k, truth.days[k])
        dead = truth.dead[k]
        last_visit = truth.days[k] // 2 if k % 2 and k > 9 else GDC_MISSING
        case = [f"{k:08x}-63d6-11e8-bcf1-0a2705229b82", patient, "TCGA-LUAD", truth.age[k]]
        case += [-365 * truth.age[k], days if dead else GDC_MISSING, GDC_MISSING]
        case += ["Not Reported" if k == 9 else "Dead" if dead else "Alive"]
        case += [2010 if dead else GDC_MISSING]
        diagnoses = [(truth.stage[k], last_visit if dead else days, "true")]
        if prefixed and k % 10 == 0:
            diagnoses.insert(0, ("Stage IV", GDC_MISSING, "false"))
        for stage, follow_up, is_primary in diagnoses:
            extra = [f"{patient}_demographic", is_primary] if prefixed else []
            for treatment in ("Pharmaceutical Therapy, NOS", "Radiation Therapy, NOS"):
                rows.append([*case, stage, follow_up, "not reported", treatment, *extra])
    write_rows(directory / "clinical.tsv", rows)


def write_cbioportal(directory, truth):
    """Two genes have no symbol and two share one. Patient 7 has a status but no time."""
    symbols = ["", "", *truth.genes[2:-1], "SLC35E2"]
    names = [(symbol, 1000 + k) for k, symbol in enumerate(symbols)]
    path = directory / "data_mrna_seq_v2_rsem.txt"
    write_matrix(
        path, ["Hugo_Symbol", "Entrez_Gene_Id"], names, list_samples(truth, "-01", ["-02"])
    )
    header = ["PATIENT_ID", "OTHER_PATIENT_ID", "AGE", "AJCC_PATHOLOGIC_TUMOR_STAGE"]
    header += ["DAYS_LAST_FOLLOWUP", "OS_STATUS", "OS_MONTHS", "PFS_STATUS", "PFS_MONTHS"]
    labels = ["#Patient Identifier", "Other Patient ID", "Diagnosis Age", "Stage", "Last Contact"]
    labels += ["Overall Survival Status", "Overall Survival (Months)", "PFS Status", "PFS (Months)"]
    types = ["#STRING", "STRING", "NUMBER", "STRING", "NUMBER", *["STRING", "NUMBER"] * 2]
    rows = [labels, labels, types, ["#1", *["1"] * 8], header]
    for k, patient in enumerate(truth.patients):
        dead = truth.dead[k]
        months = truth.days[k] / DAYS_PER_MONTH
        row = [patient, f"{k:08X}-63D6", truth.age[k], truth.stage[k].upper()]
        row += ["" if dead else truth.days[k], "1:DECEASED" if dead else "0:LIVING"]
        row += ["[Not Available]" if k == 7 else months]
        rows.append([*row, "1:PROGRESSION" if k % 2 else "0:CENSORED", months / 2])
    write_rows(directory / "data_clinical_patient.txt", rows)


def write_xena_legacy(directory, truth):
    samples = list_samples(truth, "-01", ["-11"])
    write_matrix(directory / "HiSeqV2.gz", ["sample"], zip(truth.genes), samples)
    rows = [
        ["sample", "_PATIENT", "OS", "OS.time", "DSS", "DSS.time", "PFI", "PFI.time", "Redaction"]
    ]
    for sample, _ in samples:
        k = truth.patients.index(sample[:12])
        endpoints = [int(truth.dead[k]), truth.days[k], int(truth.dead[k] and k % 2), truth.days[k]]
        rows.append([sample, sample[:12], *endpoints, k % 2, truth.days[k] // 2, ""])
    write_rows(directory / "LUAD_survival.txt", rows)


def write_xena_gdc(directory, truth):
    samples = list_samples(truth, "-01A", ["-11A", "-01B"])
    names = [(f"ENSG{k:011}.{k % 15 + 1}",) for k in range(len(truth.genes))]
    write_matrix(directory / "TCGA-LUAD.star_counts.tsv.gz", ["Ensembl_ID"], names, samples)
    rows = [["sample", "OS.time", "OS", "_PATIENT"]]
    for sample, _ in samples:
        k = truth.patients.index(sample[:12])
        rows.append([sample, float(truth.days[k]), int(truth.dead[k]), sample[:12]])
    write_rows(directory / "TCGA-LUAD.survival.tsv.gz", rows)


def write_geo(directory, truth, *, paired=False):
    """The last three samples are normal, with no outcome; if `paired`, of earlier patients."""
    count = len(truth.patients)
    samples = [f"GSM{773540 + k}" for k in range(count + 3)]

    def quote_row(label, cells):
        return [label, *(f'"{cell}"' for cell in cells)]

    def make_characteristic_row(key, values):
        cells = [f"{key}: {value}" for value in values]
        return quote_row("!Sample_characteristics_ch1", cells + [""] * (len(samples) - len(cells)))

    expression = np.vstack([truth.expression, truth.expression[:3] + 3])
    rows = [
        quote_row("!Series_title", ["Expression in lung adenocarcinoma"]),
        quote_row("!Series_geo_accession", ["GSE00000"]),
        [],
        quote_row("!Sample_title", [f"lung {k}" for k in range(len(samples))]),
        quote_row("!Sample_geo_accession", samples),
        make_characteristic_row("tissue", ["tumor"] * count + ["normal"] * 3),
        make_characteristic_row(
            "patient id", [f"LU{k % count if paired else k}" for k in range(len(samples))]
        ),
        make_characteristic_row("age", truth.age),
        make_characteristic_row("stage", truth.stage),
        make_characteristic_row("death", np.where(truth.dead, "dead", "alive")),
        make_characteristic_row("days before death/censor", truth.days),
        ["!series_matrix_table_begin"],
        quote_row('"ID_REF"', samples),
        *([f'"{1007 + k}_s_at"', *row] for k, row in enumerate(expression.T.tolist())),
        ["!series_matrix_table_end"],
    ]
    write_rows(directory / "GSE00000_series_matrix.txt.gz", rows)
