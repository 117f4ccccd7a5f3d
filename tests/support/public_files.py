"""Access to the public data files, and totals that were computed without this project."""

import segmentation as sg

# The customer count, order count and total spend of each log.
ORDER_LOG_TOTALS = {
    "online_retail": (4372, 18536, 8300065.81),
    "grocer": (2377, 47243, 233935.24),
    "adventure_works": (18222, 25429, 22239721.27),
    "groceries": (3898, 14963, 292770.62),
}


def read_public_customers(corpus, name):
    return sg.read_table(corpus / "customers" / f"{name}.csv")


def get_order_log_path(corpus, name):
    return corpus / "orders" / f"{name}.csv.gz"
