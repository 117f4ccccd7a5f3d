"""Five customers and a join table, for the tests of filters, derived columns and joins."""

import segmentation as sg

# Both are in the format of `read_inline_table`.
CUSTOMERS_CSV = (
    "id,age,country,web,shop,Pay (k$),joined,vip / a,17,FR,10,5,1.5,2024-01-01,yes / "
    "b,30, fr ,20,0,2,2024-01-11,no / c,40,DE,30,,3,2024-01-21,no / d,,,40,8,4,2023-01-21,Y / "
    "e,60,Köln,50,25,5,2024-01-31,no"
)
VISITS_CSV = "ID,tier,visits / a,gold,1 / B,gold,2 / d,basic,9 / zz,basic,4"


def fit_two_segments(table, features=None, **options):
    return sg.fit(table, features, k=2, max_k=2, **options)
